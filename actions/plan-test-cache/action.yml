# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship plan-test-cache
description: Choose the key under which a test job's data is cached.
inputs:
  directory:
    description: 'The project''s folder, which holds its config and its tests. Default: `.`.'
  project:
    description: Another name for `directory`.
  cell:
    description: The job's row of the test matrix.
  cache:
    description: '`none` is no cache, and so is `auto` on a tag. Choices: `auto`, `small`, `all`, `none`.
      Default: `auto`.'
  name:
    description: Extra text for the key.
  test-cache-variables:
    description: Variables, such as `HF_HOME`, that each give the tests a folder whose content is kept
      between runs.
  test-cache-dir:
    description: 'Where the folders of `test-cache-variables` are. Default: in the cache.'
  shard:
    description: 'The one shard to run: its name, its number, or `2/4` for the second of four. Default:
      all, in turn.'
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
  key:
    description: The key to restore by. To save, add test-wheel's `test-cache-digest` to it. Empty when
      nothing is to be cached.
    value: ${{ steps.torchship.outputs.key }}
  path:
    description: The folders, one a line.
    value: ${{ steps.torchship.outputs.path }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_PROJECT: ${{ inputs.project }}
      TORCHSHIP_INPUT_CACHE: ${{ inputs.cache }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_TEST_CACHE_VARIABLES: ${{ inputs.test-cache-variables }}
      TORCHSHIP_INPUT_TEST_CACHE_DIR: ${{ inputs.test-cache-dir }}
      TORCHSHIP_INPUT_SHARD: ${{ inputs.shard }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: cell
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" plan-test-cache <<'INPUT'
      ${{ toJSON(inputs.cell) }}
      INPUT
