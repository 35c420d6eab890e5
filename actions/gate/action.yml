# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship gate
description: Summarise all cells, and fail unless every job succeeded.
inputs:
  needs:
    description: '`toJSON(needs)`, or one `JOB=RESULT` a line.'
  allow-skipped:
    description: Jobs that may have been skipped.
  expected:
    description: The `artifact_name` of each planned row. Each must have a record of a good build.
  records:
    description: The folder of what `record-cell` wrote.
  output-dir:
    description: Where to write the coverage of all cells.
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
  wheels:
    description: The file names of the wheels that were built, as JSON, without trials.
    value: ${{ steps.torchship.outputs.wheels }}
  artifact-pattern:
    description: A pattern that matches the expected artifacts, except trials.
    value: ${{ steps.torchship.outputs.artifact-pattern }}
  coverage:
    description: The percentage of lines that ran in any cell, if it was measured.
    value: ${{ steps.torchship.outputs.coverage }}
  coverage-file:
    description: The LCOV file with the coverage of all cells, if one was written.
    value: ${{ steps.torchship.outputs.coverage-file }}
  coverage-artifact:
    description: A name to upload that file under.
    value: ${{ steps.torchship.outputs.coverage-artifact }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_ALLOW_SKIPPED: ${{ inputs.allow-skipped }}
      TORCHSHIP_INPUT_EXPECTED: ${{ inputs.expected }}
      TORCHSHIP_INPUT_RECORDS: ${{ inputs.records }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: needs
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" gate <<'INPUT'
      ${{ toJSON(inputs.needs) }}
      INPUT
