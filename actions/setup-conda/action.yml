# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship setup-conda
description: Make a conda environment with Python and a toolchain.
inputs:
  python-version:
    description: 'Python versions, such as `3.12` or the free-threaded `3.14t`. Default: that of the machine''s
      `python3`.'
  compiler:
    description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s own,
      which macOS and Windows always take; `none`. Default: `gcc`.'
  prefix:
    description: 'The environment''s folder. Default: a folder in the cache, by `name`.'
  name:
    description: 'The environment''s name, as `conda run -n` takes it. Default: the environment file''s,
      else `torchship`.'
  activate-environment:
    description: Another name for `name`.
  channels:
    description: 'Conda channels, by name or address, in order of priority. Default: `conda-forge`.'
  packages:
    description: More conda packages, such as `openblas` or `cmake>=3.30`.
  environment-file:
    description: A conda `environment.yml`. Its pip section is installed too.
  sysroot:
    description: 'The glibc version that the compiler builds for. Default: `2.28`.'
  with-conda:
    description: 'Put a real `conda` on PATH, for scripts that call it. Default: `false`.'
  lock-file:
    description: A lock file that pins the packages. If it does not exist, it is written.
  activate:
    description: 'In GitHub Actions, make the environment active in later steps. Default: `true`.'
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
  prefix:
    description: The environment's folder.
    value: ${{ steps.torchship.outputs.prefix }}
  python:
    description: The path of its Python.
    value: ${{ steps.torchship.outputs.python }}
  python-version:
    description: Its Python's full version.
    value: ${{ steps.torchship.outputs.python-version }}
  lock-file:
    description: A lock that gives the same packages again.
    value: ${{ steps.torchship.outputs.lock-file }}
  activation-script:
    description: A script that activates it in any POSIX shell.
    value: ${{ steps.torchship.outputs.activation-script }}
  cache-key:
    description: A key that changes with anything the environment is made from.
    value: ${{ steps.torchship.outputs.cache-key }}
  reused:
    description: Whether the environment was already there.
    value: ${{ steps.torchship.outputs.reused }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_ACTIVATE_ENVIRONMENT: ${{ inputs.activate-environment }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_ENVIRONMENT_FILE: ${{ inputs.environment-file }}
      TORCHSHIP_INPUT_SYSROOT: ${{ inputs.sysroot }}
      TORCHSHIP_INPUT_WITH_CONDA: ${{ inputs.with-conda }}
      TORCHSHIP_INPUT_LOCK_FILE: ${{ inputs.lock-file }}
      TORCHSHIP_INPUT_ACTIVATE: ${{ inputs.activate }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" setup-conda
