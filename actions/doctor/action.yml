# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship doctor
description: 'Say why an import fails: which installed packages do not fit the installed torch.'
inputs:
  prefix:
    description: 'The environment''s folder. Default: the one that `name` gives, else the active one,
      else that of `python3` on PATH.'
  name:
    description: The environment's name, in place of a prefix.
  index:
    description: An index that publish-index made, in which to look for wheels that fit.
  gpu:
    description: 'Check the kernels against these GPUs, such as `9.0` or `gfx942`, or against `none`.
      Default: this machine''s.'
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
  torch-version:
    description: The installed torch's version.
    value: ${{ steps.torchship.outputs.torch-version }}
  variant:
    description: Its variant.
    value: ${{ steps.torchship.outputs.variant }}
  packages:
    description: The verdict on torch and on each package that uses it, as JSON.
    value: ${{ steps.torchship.outputs.packages }}
  misfits:
    description: The names of those that do not fit or cannot be read, as a JSON list.
    value: ${{ steps.torchship.outputs.misfits }}
  report:
    description: The block for a bug report.
    value: ${{ steps.torchship.outputs.report }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_INDEX: ${{ inputs.index }}
      TORCHSHIP_INPUT_GPU: ${{ inputs.gpu }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" doctor
