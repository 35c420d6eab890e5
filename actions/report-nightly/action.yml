# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship report-nightly
description: Open, update or close the issue about a nightly of torch that breaks the library.
inputs:
  report-file:
    description: The `report-file` of bisect.
  name:
    description: A name that distinguishes this check's issue from others in the repository.
  github-token:
    description: A token that may write issues.
    default: ${{ github.token }}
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
  issue:
    description: The issue's number, if there is one.
    value: ${{ steps.torchship.outputs.issue }}
  change:
    description: '`opened`, `updated`, `closed` or `none`.'
    value: ${{ steps.torchship.outputs.change }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_REPORT_FILE: ${{ inputs.report-file }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" report-nightly
