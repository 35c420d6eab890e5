# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship decide-publishing
description: Say whether this run publishes, from its plan or its event.
inputs:
  when:
    description: '`auto` follows the plan in `matrix`, or with no plan the event. Choices: `auto`, `always`,
      `never`. Default: `auto`.'
  matrix:
    description: The rows that were built.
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
  publish:
    description: Whether to publish.
    value: ${{ steps.torchship.outputs.publish }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_WHEN: ${{ inputs.when }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: matrix
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" decide-publishing <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
