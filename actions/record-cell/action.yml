# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship record-cell
description: Write how one job of a matrix ended, for `gate`.
inputs:
  cell:
    description: The job's row of the matrix.
  stage:
    description: 'What the job did. Choices: `build`, `test`.'
  status:
    description: 'How it ended. Choices: `success`, `failure`, `cancelled`, `skipped`.'
    default: ${{ job.status }}
  wheels-dir:
    description: The folder of the wheels it built.
  results-dir:
    description: The `test-results-dir` of its tests.
  failed:
    description: 'The output `failed` of `wheels`, which says that the library''s own build failed. Default:
      `0`.'
  note:
    description: A few words for the summary.
  output-dir:
    description: Where to write the record.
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
  artifact:
    description: A name to upload the record under.
    value: ${{ steps.torchship.outputs.artifact }}
  file:
    description: The record's path.
    value: ${{ steps.torchship.outputs.file }}
  files:
    description: That path and, if the tests measured coverage, that of its file, one a line.
    value: ${{ steps.torchship.outputs.files }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_STAGE: ${{ inputs.stage }}
      TORCHSHIP_INPUT_STATUS: ${{ inputs.status }}
      TORCHSHIP_INPUT_WHEELS_DIR: ${{ inputs.wheels-dir }}
      TORCHSHIP_INPUT_RESULTS_DIR: ${{ inputs.results-dir }}
      TORCHSHIP_INPUT_FAILED: ${{ inputs.failed }}
      TORCHSHIP_INPUT_NOTE: ${{ inputs.note }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: cell
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" record-cell <<'INPUT'
      ${{ toJSON(inputs.cell) }}
      INPUT
