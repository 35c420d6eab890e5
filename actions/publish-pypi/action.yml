# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship publish-pypi
description: Check a whole batch, then upload it to PyPI or a compatible index.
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
  repository-url:
    description: 'The address that takes uploads, or `pypi` or `testpypi`. Default: `pypi`.'
  repository_url:
    description: Another name for `repository-url`.
  index-url:
    description: 'The same server''s simple index, which shows what it already holds. Default: found from
      `repository-url`.'
  listing-wait:
    description: 'How long `index-url` may take to list the uploaded files. With 0, a file that it does
      not list gives only a warning. Default: `60`.'
  rules:
    description: 'Which server''s rules to check before uploading. `auto` is `pypi` if the address''s
      path is `/legacy/`, as on PyPI and TestPyPI. Choices: `auto`, `pypi`, `none`. Default: `auto`.'
  max-file-size:
    description: 'The index''s limit for one file, in MiB. `0` is no limit. Default: 100 under PyPI''s
      rules, and for a merged wheel with no label.'
  max-project-size:
    description: 'The server''s limit for all files of a project, in MiB. Default: 10240 under PyPI''s
      rules.'
  user:
    description: 'The user name. Default: `__token__`.'
  token:
    description: The API token or password. Without one, trusted publishing is used.
  password:
    description: Another name for `token`.
  attestations:
    description: 'With trusted publishing, sign each file as PEP 740 describes. Servers other than PyPI
      and TestPyPI get attestations only with `sigstore-trust-config`. Default: `true`.'
  sigstore-trust-config:
    description: 'The client trust config of a private Sigstore. Default: the public Sigstore.'
  skip-existing:
    description: 'Succeed even if the index already has every file, with the same bytes. Default: `false`.'
  skip_existing:
    description: Another name for `skip-existing`.
  remove-local-label:
    description: 'Send copies whose version has no `+cu130`, as PyPI demands. Default: `false`.'
  verify-metadata:
    description: 'Check that the description renders. Default: `true`.'
  verify_metadata:
    description: Another name for `verify-metadata`.
  print-hash:
    description: 'Show each file''s SHA-256 in the closing table. Default: `true`.'
  print_hash:
    description: Another name for `print-hash`.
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
      TORCHSHIP_INPUT_REPOSITORY_URL: ${{ inputs.repository-url || inputs.repository_url }}
      TORCHSHIP_INPUT_INDEX_URL: ${{ inputs.index-url }}
      TORCHSHIP_INPUT_LISTING_WAIT: ${{ inputs.listing-wait }}
      TORCHSHIP_INPUT_RULES: ${{ inputs.rules }}
      TORCHSHIP_INPUT_MAX_FILE_SIZE: ${{ inputs.max-file-size }}
      TORCHSHIP_INPUT_MAX_PROJECT_SIZE: ${{ inputs.max-project-size }}
      TORCHSHIP_INPUT_USER: ${{ inputs.user }}
      TORCHSHIP_INPUT_TOKEN: ${{ inputs.token }}
      TORCHSHIP_INPUT_PASSWORD: ${{ inputs.password }}
      TORCHSHIP_INPUT_ATTESTATIONS: ${{ inputs.attestations }}
      TORCHSHIP_INPUT_SIGSTORE_TRUST_CONFIG: ${{ inputs.sigstore-trust-config }}
      TORCHSHIP_INPUT_SKIP_EXISTING: ${{ inputs.skip-existing || inputs.skip_existing }}
      TORCHSHIP_INPUT_REMOVE_LOCAL_LABEL: ${{ inputs.remove-local-label }}
      TORCHSHIP_INPUT_VERIFY_METADATA: ${{ inputs.verify-metadata || inputs.verify_metadata }}
      TORCHSHIP_INPUT_PRINT_HASH: ${{ inputs.print-hash || inputs.print_hash }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: matrix
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" publish-pypi <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
