# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship publish-release
description: Attach packages and their checksums to a tag's GitHub Release.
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
  tag:
    description: 'The release''s tag. Default: the tag that names the packages'' version.'
  repository:
    description: 'The repository, as `owner/name`. Default: the workflow''s repository, else the checkout''s
      `origin`.'
  create-tag:
    description: 'If the repository lacks `tag`, make it on the default branch. Default: `false`.'
  draft:
    description: 'Leave a new release a draft, for you to publish. Default: `false`.'
  title:
    description: 'The title of a new release. Default: its tag.'
  notes:
    description: The text of a new release, above the install commands.
  base-url:
    description: Where publish-index's index is served. The install commands then use it.
  channel:
    description: 'The part of that index that has the wheels. Choices: `release`, `test`, `nightly`. Default:
      from their version.'
  checksums-file:
    description: Write this run's checksums here too, also in a dry run, such as for attesting them.
  github-token:
    description: A token that may write the repository's contents.
    default: ${{ github.token }}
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
  tag:
    description: The release's tag.
    value: ${{ steps.torchship.outputs.tag }}
  url:
    description: The release's page. Empty after a dry run that found no release.
    value: ${{ steps.torchship.outputs.url }}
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
      TORCHSHIP_INPUT_TAG: ${{ inputs.tag }}
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_CREATE_TAG: ${{ inputs.create-tag }}
      TORCHSHIP_INPUT_DRAFT: ${{ inputs.draft }}
      TORCHSHIP_INPUT_TITLE: ${{ inputs.title }}
      TORCHSHIP_INPUT_NOTES: ${{ inputs.notes }}
      TORCHSHIP_INPUT_BASE_URL: ${{ inputs.base-url }}
      TORCHSHIP_INPUT_CHANNEL: ${{ inputs.channel }}
      TORCHSHIP_INPUT_CHECKSUMS_FILE: ${{ inputs.checksums-file }}
      TORCHSHIP_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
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
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" publish-release <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
