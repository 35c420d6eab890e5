# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship publish-index
description: 'Add packages to an index with one folder per variant: in a folder, a bucket or a git branch.'
inputs:
  packages-dir:
    description: 'The folder that holds the files, in subfolders too. It is never changed. Default: `dist`,
      or `wheelhouse` if there is no `dist`.'
  packages_dir:
    description: Another name for `packages-dir`.
  matrix:
    description: The planned rows, as generate-matrix gives them. Only the wheels of rows marked for publishing
      are sent, and nothing is if one of those is missing.
  only:
    description: 'Send only the source distribution, or only the wheels. The other files are not checked.
      Choices: `all`, `sdist`, `wheels`. Default: `all`.'
  variant:
    description: 'Send only the wheels of these variants. Default: all.'
  torch-version:
    description: 'Send only the wheels built against these torch minors, such as `2.13`. Default: all.'
  waive:
    description: 'Names of findings to accept: the audit''s, or `mixed-versions` to send several versions
      of one project. Each waiver is printed. Choices: `abi3`, `against-torch`, `any-python`, `binary`,
      `build-record`, `cuda-major`, `cxx-runtime`, `device-code`, `exec-stack`, `forbidden-symbols`, `gil`,
      `instruction-set`, `lfs-pointer`, `libraries`, `macos-version`, `manylinux`, `metadata`, `missing-extension`,
      `missing-files`, `name`, `openmp`, `platform`, `pure`, `purelib`, `python-library`, `record`, `rpath`,
      `signature`, `soname-copies`, `stable-abi`, `stray-package`, `symbols`, `symlink`, `tags`, `torch`,
      `variant`, `mixed-versions`.'
  dry-run:
    description: 'Run every check, and send nothing. Default: `false`.'
  to:
    description: 'The index: a folder, `s3://BUCKET/FOLDER`, or a folder of `branch`.'
  base-url:
    description: Where the index is served, for the addresses that are printed.
  directory-keys:
    description: 'In a bucket, store each page as `FOLDER/` too. Use this for hosts that do not serve
      `FOLDER/index.html` at that address, such as R2 and S3''s plain endpoint. Default: `false`.'
  layout:
    description: 'More pages that list the files, as templates: folders that end in `{project}/`, or `.html`
      pages for pip''s `-f`. The index remembers them.'
  take-over:
    description: 'Add to the pages that another tool wrote there, and keep all that they have. The index
      remembers it. Default: `false`.'
  s3-endpoint-url:
    description: 'The address of an S3-compatible service, such as R2 or MinIO. Default: AWS.'
  s3-region:
    description: 'The bucket''s region. Default: the AWS profile''s.'
  s3-acl:
    description: A canned ACL for new objects, such as `public-read`.
  s3-access-key:
    description: 'The ID of an access key. Default: what the AWS tools find.'
  s3-secret-key:
    description: That key's secret.
  channel:
    description: 'The part of the index that gets the wheels. Choices: `release`, `test`, `nightly`. Default:
      from each wheel''s version and the torch it was built against.'
  default-variant:
    description: The variant of compiled wheels that have no local label and no build record.
  keep-nightlies:
    description: 'How many nightly versions of a project each variant keeps; 0 keeps all. Default: `60`.'
  repository:
    description: '`owner/name`, or any git URL or path. Default: the workflow''s repository, else the
      checkout''s `origin`.'
  repository-name:
    description: Another name for `repository`.
  branch:
    description: 'Keep the index on this git branch. It is made if needed. Default: `gh-pages` with `repository`,
      and otherwise none.'
  token:
    description: 'A token that may push, such as a bot''s. Default: `github-token`.'
  github-token:
    description: The job's token. It reads releases, and pushes to no other server than the workflow's
      own.
    default: ${{ github.token }}
  ssh-key:
    description: A private key to push with, or `true` for the machine's own SSH set-up.
  ssh-known-hosts:
    description: '`known_hosts` lines for an SSH server other than github.com.'
  commit-message:
    description: 'The commit''s message. Default: which folder was updated.'
  git-config-name:
    description: 'The commit''s author. Default: git''s own setting, else GitHub Actions'' bot.'
  git-config-email:
    description: The author's email address.
  attempt-limit:
    description: 'How often to try the push again when another deploy pushed first. Default: `50`.'
  file-size-limit:
    description: 'The largest file on a branch, in MiB. `0` is no limit. Default: `100`.'
  site-size-limit:
    description: 'The largest branch, in MiB. `0` is no limit. Default: `1024`.'
  release:
    description: Store no file, and link to the assets of this tag's release. `auto` finds the tag as
      publish-release does.
  adopt:
    description: Add the packages of these tags' existing releases to the index as links, or those of
      `all` releases. `packages-dir` is not read.
  release-repository:
    description: 'The repository that has the releases, as `owner/name`. Default: the workflow''s repository,
      else `repository`, else the checkout''s `origin`.'
  api-url:
    description: 'The API''s address. Default: the workflow''s, else GitHub''s.'
  rate-limit-wait:
    description: 'How many seconds a request may wait for a rate limit to pass. Default: `900`.'
  config:
    description: 'The config file. Default: `torchship.toml` or `pyproject.toml` in the project.'
  cache-dir:
    description: 'Where downloads, environments and compiler output are kept. Default: `~/.cache/torchship`.'
  offline:
    description: 'Use only the cache and local files. Default: `false`.'
  verbose:
    description: 'Print the output of every tool, as in GitHub Actions. Default: `false`.'
  allow-plain-http:
    description: Hosts that may be sent a password or token over `http://`.
  settings:
    description: Any config, as the text of a `torchship.toml`. It overrides the file, key by key.
  working-directory:
    description: The folder to run in.
    default: .
outputs:
  published:
    description: The files that this run sent, as JSON.
    value: ${{ steps.torchship.outputs.published }}
  skipped:
    description: The files that were already there with the same bytes, as JSON.
    value: ${{ steps.torchship.outputs.skipped }}
  unsent:
    description: The files still to send, after a failure or a dry run, as JSON.
    value: ${{ steps.torchship.outputs.unsent }}
  waived:
    description: The names that are waived for each wheel, as JSON. Not set if there are none.
    value: ${{ steps.torchship.outputs.waived }}
  pruned:
    description: The old nightlies that were removed, as JSON.
    value: ${{ steps.torchship.outputs.pruned }}
  taken-over:
    description: Another tool's pages that this run is the first to add to, as JSON.
    value: ${{ steps.torchship.outputs.taken-over }}
  index-urls:
    description: The addresses to install these wheels from, as JSON.
    value: ${{ steps.torchship.outputs.index-urls }}
  url:
    description: The address of the landing page, when it is on the web and known.
    value: ${{ steps.torchship.outputs.url }}
  left-out:
    description: With `adopt`, the assets that could not be listed, as JSON.
    value: ${{ steps.torchship.outputs.left-out }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PACKAGES_DIR: ${{ inputs.packages-dir || inputs.packages_dir }}
      TORCHSHIP_INPUT_ONLY: ${{ inputs.only }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_WAIVE: ${{ inputs.waive }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      TORCHSHIP_INPUT_TO: ${{ inputs.to }}
      TORCHSHIP_INPUT_BASE_URL: ${{ inputs.base-url }}
      TORCHSHIP_INPUT_DIRECTORY_KEYS: ${{ inputs.directory-keys }}
      TORCHSHIP_INPUT_LAYOUT: ${{ inputs.layout }}
      TORCHSHIP_INPUT_TAKE_OVER: ${{ inputs.take-over }}
      TORCHSHIP_INPUT_S3_ENDPOINT_URL: ${{ inputs.s3-endpoint-url }}
      TORCHSHIP_INPUT_S3_REGION: ${{ inputs.s3-region }}
      TORCHSHIP_INPUT_S3_ACL: ${{ inputs.s3-acl }}
      TORCHSHIP_INPUT_S3_ACCESS_KEY: ${{ inputs.s3-access-key }}
      TORCHSHIP_INPUT_S3_SECRET_KEY: ${{ inputs.s3-secret-key }}
      TORCHSHIP_INPUT_CHANNEL: ${{ inputs.channel }}
      TORCHSHIP_INPUT_DEFAULT_VARIANT: ${{ inputs.default-variant }}
      TORCHSHIP_INPUT_KEEP_NIGHTLIES: ${{ inputs.keep-nightlies }}
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_REPOSITORY_NAME: ${{ inputs.repository-name }}
      TORCHSHIP_INPUT_BRANCH: ${{ inputs.branch }}
      TORCHSHIP_INPUT_TOKEN: ${{ inputs.token }}
      TORCHSHIP_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      TORCHSHIP_INPUT_SSH_KEY: ${{ inputs.ssh-key }}
      TORCHSHIP_INPUT_SSH_KNOWN_HOSTS: ${{ inputs.ssh-known-hosts }}
      TORCHSHIP_INPUT_COMMIT_MESSAGE: ${{ inputs.commit-message }}
      TORCHSHIP_INPUT_GIT_CONFIG_NAME: ${{ inputs.git-config-name }}
      TORCHSHIP_INPUT_GIT_CONFIG_EMAIL: ${{ inputs.git-config-email }}
      TORCHSHIP_INPUT_ATTEMPT_LIMIT: ${{ inputs.attempt-limit }}
      TORCHSHIP_INPUT_FILE_SIZE_LIMIT: ${{ inputs.file-size-limit }}
      TORCHSHIP_INPUT_SITE_SIZE_LIMIT: ${{ inputs.site-size-limit }}
      TORCHSHIP_INPUT_RELEASE: ${{ inputs.release }}
      TORCHSHIP_INPUT_ADOPT: ${{ inputs.adopt }}
      TORCHSHIP_INPUT_RELEASE_REPOSITORY: ${{ inputs.release-repository }}
      TORCHSHIP_INPUT_API_URL: ${{ inputs.api-url }}
      TORCHSHIP_INPUT_RATE_LIMIT_WAIT: ${{ inputs.rate-limit-wait }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: matrix
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" publish-index <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
