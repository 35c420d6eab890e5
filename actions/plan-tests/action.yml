# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship plan-tests
description: List the test shards that this event is to run.
inputs:
  directory:
    description: 'The project''s folder, which holds its config and its tests. Default: `.`.'
  project:
    description: Another name for `directory`.
  test-shards:
    description: Named shards. Each has a `name`, and may have its own `environment`, `command`, `files`,
      `requirements`, `extras`, `timeout` and `runner`.
  test-shard-count:
    description: 'Split the test files into this many shards of equal duration. Default: `1`.'
  test-durations:
    description: The `durations.json` of an earlier run, to balance shards by.
  run-name:
    description: 'A name that distinguishes this test run from others in the workflow. Default: `tests`.'
  artifacts:
    description: Names or patterns of artifacts.
  runner:
    description: 'The labels of the runner, for shards that name none. Default: `ubuntu-latest`.'
  run-on-events:
    description: 'Events that start the tests, such as `push`. Default: every event, unless `run-on-label`
      is set.'
  run-on-label:
    description: Labels of a pull request, any of which starts the tests.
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
    description: One row for each shard, with `shard`, `number` and `runner`.
    value: ${{ steps.torchship.outputs.matrix }}
  count:
    description: How many rows there are; 0 if the event and the labels start none.
    value: ${{ steps.torchship.outputs.count }}
  needs-durations:
    description: Whether shards are balanced, and `test-durations` names no file.
    value: ${{ steps.torchship.outputs.needs-durations }}
  artifact-pattern:
    description: The artifacts as one pattern, for `actions/download-artifact`.
    value: ${{ steps.torchship.outputs.artifact-pattern }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_PROJECT: ${{ inputs.project }}
      TORCHSHIP_INPUT_TEST_SHARDS: ${{ inputs.test-shards }}
      TORCHSHIP_INPUT_TEST_SHARD_COUNT: ${{ inputs.test-shard-count }}
      TORCHSHIP_INPUT_TEST_DURATIONS: ${{ inputs.test-durations }}
      TORCHSHIP_INPUT_RUN_NAME: ${{ inputs.run-name }}
      TORCHSHIP_INPUT_ARTIFACTS: ${{ inputs.artifacts }}
      TORCHSHIP_INPUT_RUNNER: ${{ inputs.runner }}
      TORCHSHIP_INPUT_RUN_ON_EVENTS: ${{ inputs.run-on-events }}
      TORCHSHIP_INPUT_RUN_ON_LABEL: ${{ inputs.run-on-label }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" plan-tests
