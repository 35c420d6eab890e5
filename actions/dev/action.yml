# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship dev
description: Run a command or a shell in one cell, with the checkout installed editable.
inputs:
  command:
    description: A shell command, or a script in the project, to run in the cell.
  directory:
    description: 'The project''s folder. Default: `.`.'
  prefix:
    description: 'The environment''s folder. Default: a folder in the cache.'
  rebuild:
    description: 'Build and install again, even if nothing seems changed. Default: `false`.'
  fresh:
    description: 'Choose the cell''s torch again, and make its environment anew. Default: `false`.'
  python-version:
    description: 'Python versions, such as `3.12` or the free-threaded `3.14t`. Default: for `wheels`,
      the allowed one nearest to the machine''s `python3`; for `generate-matrix`, all that torch and `requires-python`
      allow, except free-threaded ones.'
  torch-version:
    description: 'Torch versions: exact (`2.13.0`), a minor''s newest (`2.13`), the newest in a range
      (`>=2.12,<2.14`), `latest`, `oldest`, `all` (each minor) or `nightly`. With a variant, as in `2.12+cu126`,
      an entry is for that variant alone. Default: `latest`.'
  torch-channel:
    description: 'Which of torch''s builds to take. Choices: `release`, `test`, `nightly`. Default: `release`,
      unless the version or `torch-wheels` is a nightly.'
  variant:
    description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`. Default: `cpu`.'
  compiler:
    description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s own,
      which macOS and Windows always take; `none`. Default: `gcc`.'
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
  test-requirements:
    description: Python packages that the tests need.
  test-requirements-files:
    description: Requirements files to install for the tests.
  test-extras:
    description: The wheel's extras to install.
  test-groups:
    description: Dependency groups of `pyproject.toml` to install for the tests.
  packages:
    description: More conda packages, such as `openblas` or `cmake>=3.30`.
  environment-file:
    description: A conda `environment.yml`. Its pip section is installed too.
  sysroot:
    description: 'The glibc version that the compiler builds for. Default: `2.28`.'
  with-conda:
    description: 'Put a real `conda` on PATH, for scripts that call it. Default: `false`.'
  build-requirements:
    description: Python packages to install for the build, besides those the project declares.
  requirements-files:
    description: Requirements files to install for the build.
  config-settings:
    description: Settings for the backend, as `KEY=VALUE`. A key may repeat.
  environment:
    description: Environment variables for the build and its scripts. `${NAME}` stands for a variable's
      value.
  secret-file-variable:
    description: 'The variable that gives the build the path of the file holding `build-secret`. Default:
      `TORCHSHIP_SECRET_FILE`.'
  build-secret:
    description: Text that the build gets as a private file, which is removed afterwards.
  pre-script:
    description: A script in the project, or a shell command, to run first.
  submodules:
    description: 'Fetch git submodules that are not checked out. Default: `true`.'
  in-place:
    description: 'Build in the checkout itself, not in a copy. Default: `false`.'
  jobs:
    description: 'How many files to compile at once. Default: what cores and memory allow.'
  compiler-cache:
    description: 'Reuse earlier compiler output. Default: `true`, but `false` on a tag.'
  cuda-architectures:
    description: 'GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest` are
      the ends of torch''s own list for each variant. Default: those of torch''s own builds.'
  cuda-home:
    description: 'An installed CUDA toolkit to use. Default: conda-forge''s, matched to torch.'
  test-packages:
    description: Conda packages that the tests need.
  test-environment:
    description: Environment variables for the tests. `${NAME}` stands for a variable's value.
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
  python:
    description: The path of its Python.
    value: ${{ steps.torchship.outputs.python }}
  prefix:
    description: The environment's folder.
    value: ${{ steps.torchship.outputs.prefix }}
  cell:
    description: The cell's name.
    value: ${{ steps.torchship.outputs.cell }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_COMMAND: ${{ inputs.command }}
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_REBUILD: ${{ inputs.rebuild }}
      TORCHSHIP_INPUT_FRESH: ${{ inputs.fresh }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_TORCH_CHANNEL: ${{ inputs.torch-channel }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_CLEAN_CACHE: ${{ inputs.clean-cache }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS: ${{ inputs.test-requirements }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS_FILES: ${{ inputs.test-requirements-files }}
      TORCHSHIP_INPUT_TEST_EXTRAS: ${{ inputs.test-extras }}
      TORCHSHIP_INPUT_TEST_GROUPS: ${{ inputs.test-groups }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_ENVIRONMENT_FILE: ${{ inputs.environment-file }}
      TORCHSHIP_INPUT_SYSROOT: ${{ inputs.sysroot }}
      TORCHSHIP_INPUT_WITH_CONDA: ${{ inputs.with-conda }}
      TORCHSHIP_INPUT_BUILD_REQUIREMENTS: ${{ inputs.build-requirements }}
      TORCHSHIP_INPUT_REQUIREMENTS_FILES: ${{ inputs.requirements-files }}
      TORCHSHIP_INPUT_CONFIG_SETTINGS: ${{ inputs.config-settings }}
      TORCHSHIP_INPUT_ENVIRONMENT: ${{ inputs.environment }}
      TORCHSHIP_INPUT_SECRET_FILE_VARIABLE: ${{ inputs.secret-file-variable }}
      TORCHSHIP_INPUT_BUILD_SECRET: ${{ inputs.build-secret }}
      TORCHSHIP_INPUT_PRE_SCRIPT: ${{ inputs.pre-script }}
      TORCHSHIP_INPUT_SUBMODULES: ${{ inputs.submodules }}
      TORCHSHIP_INPUT_IN_PLACE: ${{ inputs.in-place }}
      TORCHSHIP_INPUT_JOBS: ${{ inputs.jobs }}
      TORCHSHIP_INPUT_COMPILER_CACHE: ${{ inputs.compiler-cache }}
      TORCHSHIP_INPUT_CUDA_ARCHITECTURES: ${{ inputs.cuda-architectures }}
      TORCHSHIP_INPUT_CUDA_HOME: ${{ inputs.cuda-home }}
      TORCHSHIP_INPUT_TEST_PACKAGES: ${{ inputs.test-packages }}
      TORCHSHIP_INPUT_TEST_ENVIRONMENT: ${{ inputs.test-environment }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" dev
