# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship install-pytorch
description: Install one exact torch, verify it, and pin it for later installs.
inputs:
  python-version:
    description: 'Python versions, such as `3.12` or the free-threaded `3.14t`. Default: that of the machine''s
      `python3`.'
  torch-version:
    description: 'Torch versions: exact (`2.13.0`), a minor''s newest (`2.13`), the newest in a range
      (`>=2.12,<2.14`), `latest`, `oldest`, `all` (each minor) or `nightly`. With a variant, as in `2.12+cu126`,
      an entry is for that variant alone. Default: `latest`.'
  torch-channel:
    description: 'Which of torch''s builds to take. Choices: `release`, `test`, `nightly`. Default: `release`,
      unless the version or `torch-wheels` is a nightly.'
  variant:
    description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`. Default: `cpu`.'
  torch-sources:
    description: 'Where to look for torch, in order of priority. Choices: `local`, `index`, `pypi`, `conda-forge`.
      Default: `local, index, pypi`, and outside CI then `conda-forge`.'
  torch-index-url:
    description: 'The official index or a mirror, laid out as `URL/[nightly/|test/]<variant>/`. Default:
      `https://download.pytorch.org/whl`.'
  torch-wheels:
    description: Wheels of torch and its companions, or folders of them. They come before those in `PIP_FIND_LINKS`
      and `UV_FIND_LINKS`.
  companions:
    description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
  max-nightly-age:
    description: 'The age in days past which the newest nightly is stale. Default: `7`.'
  stale-nightly:
    description: 'What to do about a stale nightly. Choices: `warn`, `fail`, `allow`. Default: `warn`.'
  channels:
    description: 'Conda channels, by name or address, in order of priority. Default: `conda-forge`.'
  clean-cache:
    description: 'If the disk is too full for torch, first empty torchship''s cache of Python packages.
      Default: `false`.'
  prefix:
    description: 'The environment''s folder. Default: the one that `name` gives, else the active one.'
  name:
    description: The environment's name, in place of a prefix.
  torch:
    description: The `torch` output of an earlier run, to install that exact build again.
  dry-run:
    description: 'Choose the torch and install nothing. Needs no environment. Default: `false`.'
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
    description: 'The version, as its source spells it: `2.13.0+cpu`.'
    value: ${{ steps.torchship.outputs.torch-version }}
  variant:
    description: Its variant.
    value: ${{ steps.torchship.outputs.variant }}
  channel:
    description: Its channel.
    value: ${{ steps.torchship.outputs.channel }}
  source:
    description: 'Where it is from: `local`, `index`, `pypi`, `conda-forge` or `source`.'
    value: ${{ steps.torchship.outputs.source }}
  companions:
    description: The companions' exact versions, as a JSON list.
    value: ${{ steps.torchship.outputs.companions }}
  torch:
    description: JSON that names this very build, for the `torch` option of a later run.
    value: ${{ steps.torchship.outputs.torch }}
  torch-folder:
    description: The installed package's folder. Empty after a dry run.
    value: ${{ steps.torchship.outputs.torch-folder }}
  torch-commit:
    description: The commit that it was built from. Empty after a dry run.
    value: ${{ steps.torchship.outputs.torch-commit }}
  cxx11-abi:
    description: Whether it uses the C++11 ABI. Empty after a dry run.
    value: ${{ steps.torchship.outputs.cxx11-abi }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_TORCH_CHANNEL: ${{ inputs.torch-channel }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_CLEAN_CACHE: ${{ inputs.clean-cache }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_TORCH: ${{ inputs.torch }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" install-pytorch
