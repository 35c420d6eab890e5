# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship test-infra-plan
description: Check the inputs of test-infra's build workflows, and name their artifacts.
inputs:
  matrix:
    description: The rows, from `generate-matrix`.
  repository:
    description: For the artifacts' names.
  ref:
    description: For the artifacts' names.
  build-target:
    description: For the artifacts' names.
  architecture:
    description: What every row must be for.
  runner:
    description: Replaces each row's runner.
  unused:
    description: Inputs that cannot apply. Each that has a value is reported.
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
  matrix:
    description: The rows.
    value: ${{ steps.torchship.outputs.matrix }}
  count:
    description: How many there are.
    value: ${{ steps.torchship.outputs.count }}
  artifact-pattern:
    description: A pattern that matches their artifacts.
    value: ${{ steps.torchship.outputs.artifact-pattern }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_REF: ${{ inputs.ref }}
      TORCHSHIP_INPUT_BUILD_TARGET: ${{ inputs.build-target }}
      TORCHSHIP_INPUT_ARCHITECTURE: ${{ inputs.architecture }}
      TORCHSHIP_INPUT_RUNNER: ${{ inputs.runner }}
      TORCHSHIP_INPUT_UNUSED: ${{ inputs.unused }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: matrix
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" test-infra-plan <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
