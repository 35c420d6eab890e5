# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship test-infra-cell
description: Give a job test-infra's variables, and its scripts as commands for `wheels`.
inputs:
  cell:
    description: The job's row of the matrix.
  directory:
    description: 'The repository''s checkout. Default: `.`.'
  repository:
    description: Becomes `REPOSITORY`.
  ref:
    description: Becomes `REF`.
  build-target:
    description: Becomes `BUILD_TARGET`.
  package-name:
    description: Becomes `PACKAGE_NAME`.
  env-var-script:
    description: Added to `BUILD_ENV_FILE`.
  env-script:
    description: A script that the build and the test are run through.
  wheel-build-params:
    description: More words for `setup.py bdist_wheel`.
  pre-script:
    description: A script to run before the build.
  post-script:
    description: A script to run after it.
  smoke-test-script:
    description: A Python script to test with.
  build-platform:
    description: 'Whether to run `setup.py` or `build-command`. Choices: `setup-py`, `python-build-package`.
      Default: `setup-py`.'
  build-command:
    description: 'The command for `python-build-package`. Default: `python -m build --wheel --no-isolation`.'
  pip-install-torch-extra-args:
    description: Words to add to `PIP_INSTALL_TORCH`, which then runs first.
  cache-path:
    description: What the pre-script makes.
  cache-key:
    description: The key to cache it under.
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
  cell:
    description: The row to build.
    value: ${{ steps.torchship.outputs.cell }}
  prefix:
    description: '`CONDA_ENV`.'
    value: ${{ steps.torchship.outputs.prefix }}
  packages:
    description: The conda packages that scripts may rely on, with the config's.
    value: ${{ steps.torchship.outputs.packages }}
  pre-script:
    description: A command that runs the pre-script.
    value: ${{ steps.torchship.outputs.pre-script }}
  build-command:
    description: A command that builds, then runs the post-script.
    value: ${{ steps.torchship.outputs.build-command }}
  test-command:
    description: A command that runs the smoke test.
    value: ${{ steps.torchship.outputs.test-command }}
  cache-key:
    description: The key of the pre-script's cache. Empty when there is none.
    value: ${{ steps.torchship.outputs.cache-key }}
  cache-path:
    description: What it holds.
    value: ${{ steps.torchship.outputs.cache-path }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_REF: ${{ inputs.ref }}
      TORCHSHIP_INPUT_BUILD_TARGET: ${{ inputs.build-target }}
      TORCHSHIP_INPUT_PACKAGE_NAME: ${{ inputs.package-name }}
      TORCHSHIP_INPUT_ENV_VAR_SCRIPT: ${{ inputs.env-var-script }}
      TORCHSHIP_INPUT_ENV_SCRIPT: ${{ inputs.env-script }}
      TORCHSHIP_INPUT_WHEEL_BUILD_PARAMS: ${{ inputs.wheel-build-params }}
      TORCHSHIP_INPUT_PRE_SCRIPT: ${{ inputs.pre-script }}
      TORCHSHIP_INPUT_POST_SCRIPT: ${{ inputs.post-script }}
      TORCHSHIP_INPUT_SMOKE_TEST_SCRIPT: ${{ inputs.smoke-test-script }}
      TORCHSHIP_INPUT_BUILD_PLATFORM: ${{ inputs.build-platform }}
      TORCHSHIP_INPUT_BUILD_COMMAND: ${{ inputs.build-command }}
      TORCHSHIP_INPUT_PIP_INSTALL_TORCH_EXTRA_ARGS: ${{ inputs.pip-install-torch-extra-args }}
      TORCHSHIP_INPUT_CACHE_PATH: ${{ inputs.cache-path }}
      TORCHSHIP_INPUT_CACHE_KEY: ${{ inputs.cache-key }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_ENVIRONMENT_FILE: ${{ inputs.environment-file }}
      TORCHSHIP_INPUT_SYSROOT: ${{ inputs.sysroot }}
      TORCHSHIP_INPUT_WITH_CONDA: ${{ inputs.with-conda }}
      TORCHSHIP_INPUT_LOCK_FILE: ${{ inputs.lock-file }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: cell
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" test-infra-cell <<'INPUT'
      ${{ toJSON(inputs.cell) }}
      INPUT
