# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship publish-index
description: Add wheels to an index with one folder per variant, in a folder or a bucket.
inputs:
  packages-dir:
    description: 'The folder that holds the files, in subfolders too. It is never changed. Default: `dist`,
      or `wheelhouse` if there is no `dist`.'
  packages_dir:
    description: Another name for `packages-dir`.
  matrix:
    description: The planned rows, as generate-matrix gives them. Only the wheels of rows marked for publishing
      are sent, and nothing is if one of those is missing.
  variant:
    description: 'Send only the wheels of these variants. Default: all.'
  torch-version:
    description: 'Send only the wheels built against these torch minors, such as `2.13`. Default: all.'
  waive:
    description: 'Names of findings to accept. Each waiver is printed. Choices: `abi3`, `against-torch`,
      `binary`, `build-record`, `device-code`, `exec-stack`, `forbidden-symbols`, `instruction-set`, `lfs-pointer`,
      `libraries`, `manylinux`, `metadata`, `missing-extension`, `name`, `openmp`, `platform`, `pure`,
      `purelib`, `record`, `rpath`, `soname-copies`, `stable-abi`, `stray-package`, `symbols`, `symlink`,
      `tags`, `torch`, `variant`.'
  dry-run:
    description: 'Run every check, and send nothing. Default: `false`.'
  to:
    description: 'The index: a folder, or `s3://BUCKET/FOLDER`.'
  base-url:
    description: Where the index is served, for the addresses that are printed.
  directory-keys:
    description: 'In a bucket, store each page as `FOLDER/` too. Hosts that do not serve `FOLDER/index.html`
      for it need this, such as R2 and S3''s plain endpoint. Default: `false`.'
  s3-endpoint-url:
    description: 'The address of an S3-compatible service, such as R2 or MinIO. Default: AWS.'
  s3-region:
    description: 'The bucket''s region. Default: the AWS profile''s.'
  s3-acl:
    description: A canned ACL for new objects, such as `public-read`.
  channel:
    description: 'The part of the index that gets the wheels. Choices: `release`, `test`, `nightly`. Default:
      from each wheel''s version and the torch it was built against.'
  default-variant:
    description: The variant of compiled wheels that have no local label and no build record.
  keep-nightlies:
    description: 'How many nightly versions of a project each variant keeps; 0 keeps all. Default: `60`.'
  config:
    description: 'The config file. Default: `torchship.toml` or `pyproject.toml` in the project.'
  cache-dir:
    description: 'Where downloads, environments and compiler output are kept. Default: `~/.cache/torchship`.'
  offline:
    description: 'Use only the cache and local files. Default: `false`.'
  verbose:
    description: 'Print the output of every tool, as in GitHub Actions. Default: `false`.'
  settings:
    description: Any config, as the text of a `torchship.toml`. It outranks the file, key by key.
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
  index-urls:
    description: The addresses to install these wheels from, as JSON.
    value: ${{ steps.torchship.outputs.index-urls }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PACKAGES_DIR: ${{ inputs.packages-dir || inputs.packages_dir }}
      TORCHSHIP_INPUT_MATRIX: ${{ inputs.matrix }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_WAIVE: ${{ inputs.waive }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      TORCHSHIP_INPUT_TO: ${{ inputs.to }}
      TORCHSHIP_INPUT_BASE_URL: ${{ inputs.base-url }}
      TORCHSHIP_INPUT_DIRECTORY_KEYS: ${{ inputs.directory-keys }}
      TORCHSHIP_INPUT_S3_ENDPOINT_URL: ${{ inputs.s3-endpoint-url }}
      TORCHSHIP_INPUT_S3_REGION: ${{ inputs.s3-region }}
      TORCHSHIP_INPUT_S3_ACL: ${{ inputs.s3-acl }}
      TORCHSHIP_INPUT_CHANNEL: ${{ inputs.channel }}
      TORCHSHIP_INPUT_DEFAULT_VARIANT: ${{ inputs.default-variant }}
      TORCHSHIP_INPUT_KEEP_NIGHTLIES: ${{ inputs.keep-nightlies }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: sh "$GITHUB_ACTION_PATH/../../scripts/run" publish-index
