# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship filter-matrix
description: Keep, drop and edit the rows of a matrix.
inputs:
  matrix:
    description: 'A file, `-` for stdin, or JSON text. Default: stdin.'
  include:
    description: Keep only the rows that match one of these rules.
  exclude:
    description: Drop the rows that match one of these rules.
  filter:
    description: Another name for `exclude`.
  set:
    description: 'Set a field: `FIELD=VALUE`, or `RULE => FIELD=VALUE` for the rows that match.'
  require:
    description: Fail unless the result has a row for every combination that each rule lists.
  prefer:
    description: 'On a pull request, keep one row: the first that matches, or else the nearest.'
  limit-pr-builds:
    description: 'Whether to keep that one row only. Default: `true` on a pull request without a `full-matrix-label`,
      if `prefer` is set.'
  full-matrix-label:
    description: 'Labels that give a pull request every row. Default: `full-matrix`, `ciflow/binaries/all`.'
  rules:
    description: A YAML file of more rules.
  script:
    description: A Python file or a shell command that reads the matrix from `MAT` or stdin, and prints
      the rows to keep. It runs before the rules.
  name-field:
    description: Add this field to each row, with a unique name that is legal for an artifact.
  allow-empty:
    description: 'Succeed when no row is left. Default: `false`.'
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
    description: 'The rows, as `{"include": [...]}`.'
    value: ${{ steps.torchship.outputs.matrix }}
  count:
    description: How many rows there are.
    value: ${{ steps.torchship.outputs.count }}
  test-matrix:
    description: The test rows of those rows, in the same form.
    value: ${{ steps.torchship.outputs.test-matrix }}
  test-count:
    description: How many test rows there are.
    value: ${{ steps.torchship.outputs.test-count }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_INCLUDE: ${{ inputs.include }}
      TORCHSHIP_INPUT_EXCLUDE: ${{ inputs.exclude }}
      TORCHSHIP_INPUT_FILTER: ${{ inputs.filter }}
      TORCHSHIP_INPUT_SET: ${{ inputs.set }}
      TORCHSHIP_INPUT_REQUIRE: ${{ inputs.require }}
      TORCHSHIP_INPUT_PREFER: ${{ inputs.prefer }}
      TORCHSHIP_INPUT_LIMIT_PR_BUILDS: ${{ inputs.limit-pr-builds }}
      TORCHSHIP_INPUT_FULL_MATRIX_LABEL: ${{ inputs.full-matrix-label }}
      TORCHSHIP_INPUT_RULES: ${{ inputs.rules }}
      TORCHSHIP_INPUT_SCRIPT: ${{ inputs.script }}
      TORCHSHIP_INPUT_NAME_FIELD: ${{ inputs.name-field }}
      TORCHSHIP_INPUT_ALLOW_EMPTY: ${{ inputs.allow-empty }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: matrix
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" filter-matrix <<'INPUT'
      ${{ toJSON(inputs.matrix) }}
      INPUT
