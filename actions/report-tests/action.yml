# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship report-tests
description: Merge the results and the coverage of test shards.
inputs:
  results:
    description: Folders with what test-wheel wrote to `test-results-dir`, at any depth.
  output-dir:
    description: Where to write the merged results.
  expected:
    description: 'How many shards must have left results. Default: `0`.'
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
  passed:
    description: How many tests passed at once. Each library and import counts as one.
    value: ${{ steps.torchship.outputs.passed }}
  passed-loads:
    description: How many of those are libraries that loaded.
    value: ${{ steps.torchship.outputs.passed-loads }}
  passed-imports:
    description: How many of those are packages that imported.
    value: ${{ steps.torchship.outputs.passed-imports }}
  passed-tests:
    description: How many of those are the library's own tests.
    value: ${{ steps.torchship.outputs.passed-tests }}
  failed:
    description: How many failed.
    value: ${{ steps.torchship.outputs.failed }}
  flaky:
    description: How many passed only on a rerun.
    value: ${{ steps.torchship.outputs.flaky }}
  skipped:
    description: How many could not run.
    value: ${{ steps.torchship.outputs.skipped }}
  coverage:
    description: The percentage of lines that ran, if it was measured.
    value: ${{ steps.torchship.outputs.coverage }}
  torch-version:
    description: The torch that they ran on.
    value: ${{ steps.torchship.outputs.torch-version }}
  results-dir:
    description: The folder of results, if one was named.
    value: ${{ steps.torchship.outputs.results-dir }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_RESULTS: ${{ inputs.results }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_EXPECTED: ${{ inputs.expected }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" report-tests
