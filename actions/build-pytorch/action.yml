# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship build-pytorch
description: 'Get torch''s wheel for one commit: ready, from the cache, or compiled.'
inputs:
  ref:
    description: '`nightly` or a nightly''s version, which have a ready wheel; or a branch, a tag, a full
      commit hash, or a pull request as `pull/123`. Default: `nightly`.'
  pin-file:
    description: A file that pins torch to a ref. If it exists, it overrides `ref`.
  repository:
    description: 'Torch''s source: `owner/name` on the workflow''s server, or any git URL. Default: `pytorch/pytorch`.'
  repository-token:
    description: A token that may read the repository, if that is private.
  python-version:
    description: 'Python versions, such as `3.12` or the free-threaded `3.14t`. Default: that of the machine''s
      `python3`.'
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
  compiler:
    description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s own,
      which macOS and Windows always take; `none`. Default: `gcc`.'
  build-command:
    description: 'A shell command that builds torch in its checkout, and leaves one wheel in `dist`. Default:
      torch''s PEP 517 backend.'
  environment:
    description: Variables for torch's build, such as `USE_DISTRIBUTED=0`.
  secret-file-variable:
    description: 'The variable that gives the build the path of the file holding `build-secret`. Default:
      `TORCHSHIP_SECRET_FILE`.'
  build-secret:
    description: Text that the build gets as a private file, which is removed afterwards.
  jobs:
    description: 'How many files to compile at once. Default: what cores and memory allow.'
  cuda-architectures:
    description: 'GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest` are
      the ends of torch''s own list for each variant. Default: those of torch''s own builds.'
  cuda-home:
    description: 'An installed CUDA toolkit to use. Default: conda-forge''s, matched to torch.'
  output-dir:
    description: 'Where to put a copy of the wheel. Default: it stays in the cache.'
  packages:
    description: More conda packages for torch's build, such as `openblas`.
  required-space:
    description: 'The free disk space, in GB, that is required before a compile starts. Default: `20`
      for `cpu`, else `60`.'
  cache-scope:
    description: Extra text for the wheel's cache key, such as the container image. Change it to force
      a new build.
  dry-run:
    description: 'Give the commit and the caches'' keys, and build nothing. Default: `false`.'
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
  wheel:
    description: The wheel's path. Empty after a dry run.
    value: ${{ steps.torchship.outputs.wheel }}
  torch-version:
    description: Its version. Empty after a dry run.
    value: ${{ steps.torchship.outputs.torch-version }}
  commit:
    description: The commit's full hash.
    value: ${{ steps.torchship.outputs.commit }}
  ref:
    description: 'The `ref` that names this result for good: the commit, or a nightly''s version.'
    value: ${{ steps.torchship.outputs.ref }}
  built:
    description: Whether it was compiled just now.
    value: ${{ steps.torchship.outputs.built }}
  compiled-files:
    description: How many files were compiled, and not found in the compiler cache.
    value: ${{ steps.torchship.outputs.compiled-files }}
  wheel-cache-key:
    description: A key for the commit and the toolchain. Empty for a nightly.
    value: ${{ steps.torchship.outputs.wheel-cache-key }}
  wheel-cache-dir:
    description: The folder to save under that key.
    value: ${{ steps.torchship.outputs.wheel-cache-dir }}
  compiler-cache-key:
    description: A key for the toolchain alone. Empty for a nightly.
    value: ${{ steps.torchship.outputs.compiler-cache-key }}
  compiler-cache-dir:
    description: The folder to save under keys that start with that key.
    value: ${{ steps.torchship.outputs.compiler-cache-dir }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_REF: ${{ inputs.ref }}
      TORCHSHIP_INPUT_PIN_FILE: ${{ inputs.pin-file }}
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_REPOSITORY_TOKEN: ${{ inputs.repository-token }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_CLEAN_CACHE: ${{ inputs.clean-cache }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_BUILD_COMMAND: ${{ inputs.build-command }}
      TORCHSHIP_INPUT_ENVIRONMENT: ${{ inputs.environment }}
      TORCHSHIP_INPUT_SECRET_FILE_VARIABLE: ${{ inputs.secret-file-variable }}
      TORCHSHIP_INPUT_BUILD_SECRET: ${{ inputs.build-secret }}
      TORCHSHIP_INPUT_JOBS: ${{ inputs.jobs }}
      TORCHSHIP_INPUT_CUDA_ARCHITECTURES: ${{ inputs.cuda-architectures }}
      TORCHSHIP_INPUT_CUDA_HOME: ${{ inputs.cuda-home }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_REQUIRED_SPACE: ${{ inputs.required-space }}
      TORCHSHIP_INPUT_CACHE_SCOPE: ${{ inputs.cache-scope }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" build-pytorch
