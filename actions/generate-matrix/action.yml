# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship generate-matrix
description: Plan the cells to build, from the config, the event and torch's index.
inputs:
  directory:
    description: 'The project''s folder, or its source distribution. Default: `.`.'
  complete:
    description: Plan nothing new, but add torch and the version to the rows of this matrix that lack
      them. A file, `-` or JSON text.
  run-name:
    description: A name that distinguishes this plan from others for the same project in one run. It is
      part of the artifacts' names.
  build-on:
    description: The label of this job's runner, if this job can build the output `build-here`.
  escape-matrices:
    description: 'Give a matrix as an escaped JSON string, if GitHub would drop it for holding a line
      of `build-secret`, such as `{`. Default: `false`.'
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
  platform:
    description: '`linux-x86_64`, `linux-aarch64`, `macos-arm64` and `windows-x86_64`. Default: for `wheels`,
      the machine''s; for `generate-matrix`, `linux-x86_64`.'
  live-variants:
    description: 'Add every variant of these kinds that torch has now. Choices: `cpu`, `cuda`, `rocm`,
      `xpu`.'
  build-once:
    description: 'Build one wheel for many cells, and test it on each. The value says what kind of wheel
      it is. Choices: `pure`, `abi3`, `any-python`, `stable-abi`, `any-variant`, `cuda-major`.'
  merge:
    description: 'Merge the builds for each minor of torch, or for the CPU and each CUDA major, into one
      wheel that picks its build on import. Choices: `torch`, `cuda`.'
  max-file-size:
    description: 'The index''s limit for one file, in MiB. `0` is no limit. Default: 100 under PyPI''s
      rules, and for a merged wheel with no label.'
  include:
    description: Keep only the cells that match one of these rules.
  exclude:
    description: Drop the cells that match one of these rules.
  allow-failure:
    description: Rules for the cells that may fail without failing the run, such as `torch_version:nightly`.
      Their wheels are never published.
  overrides:
    description: Override settings for the cells that match a `select` rule. In a flag or an input, write
      the tables as YAML or JSON.
  pull-request-cells:
    description: 'Rules for the cells that a pull request builds. Default: those of the oldest Python.'
  full-matrix-label:
    description: 'Labels that give a pull request every cell. Default: `full-matrix`, `ciflow/binaries/all`.'
  missing-from:
    description: 'Plan only the wheels that this index lacks: an address, a folder or `pypi`.'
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
  package-version:
    description: 'Override the version of every wheel, whatever the event. Default: from the project and
      the event.'
  version-file:
    description: 'The file that holds the project''s version. Default: the version that the project''s
      backend gives.'
  tag-prefix:
    description: 'What a release tag has before its version, such as `plugin-v`. Default: `v`, or nothing.'
  nightly-version:
    description: 'A nightly''s version: the project''s with `.dev` and the date, or the date alone. Choices:
      `dev`, `date`. Default: `dev`.'
  build-kind:
    description: 'Override the kind of version that the event would give. `project` is the project''s
      own version. Choices: `auto`, `project`, `development`, `nightly`. Default: `auto`.'
  publish:
    description: 'Mark this run for publishing as a nightly, even if its event does not publish. Default:
      `false`.'
  release:
    description: 'Build as this earlier release: a tag, or `latest` for the highest that is not a pre-release.
      A scheduled run then publishes to that release, not a nightly.'
  event:
    description: 'Plan for this GitHub event, such as `pull_request` or `schedule`. Default: the running
      workflow''s.'
  ref:
    description: 'Plan for this ref, such as `refs/tags/v1.2.0`. Default: the running workflow''s.'
  distribution-name:
    description: 'The wheels'' name. `{variant}` stands for the cell''s variant. Default: the project''s
      own.'
  nightly-name:
    description: 'The wheels'' name on the nightly channel, such as `library-nightly-{variant}`. Default:
      `distribution-name`.'
  local-label:
    description: 'The part of the version after `+`. `variant` gives `cu130`, and `torch` gives `cu130.torch2.13`.
      A template such as `pt{torch_major}{torch_minor}{variant}` gives your own. PyPI needs `none`. Default:
      `variant` if `variant` or `live-variants` is set, else `none`.'
  runner:
    description: 'The labels of the runner that builds. With several systems, it is Linux''s. Default:
      GitHub''s public runner for the platform.'
  container:
    description: The image to build in, on Linux.
  container-options:
    description: Docker's options for `container`.
  timeout:
    description: 'The minutes that a build job may take. Default: `120`.'
  compile-shards:
    description: 'How many jobs of `wheels.yml` compile a cell''s files ahead of the builds, once for
      all Pythons. With `0`, each build job compiles its own files. Default: 1 if several Pythons would
      share much work, else 0.'
  test-variant:
    description: More variants of torch to test each wheel on. They add no wheel, and change no wheel's
      name.
  test-runner:
    description: 'The labels of the runner that tests, such as one with a GPU. Default: `runner`.'
  test-require-gpu:
    description: 'Fail the test if torch sees no GPU. Default: on for a GPU variant that has a `test-runner`.'
  test-container:
    description: 'The image to test in. Default: `container`.'
  test-container-options:
    description: 'Docker''s options for `test-container`, such as `--gpus all`. Default: `container-options`.'
  test-job-timeout:
    description: 'The minutes that a test job may take. Default: `60`.'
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
  cuda-architectures:
    description: 'GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest` are
      the ends of torch''s own list for each variant. Default: those of torch''s own builds.'
  cuda-home:
    description: 'An installed CUDA toolkit to use. Default: conda-forge''s, matched to torch.'
  sdist:
    description: 'Make a source distribution too, and build one cell''s wheel from it. Default: `false`.'
  test-shards:
    description: Named shards. Each has a `name`, and may have its own `environment`, `command`, `files`,
      `requirements`, `extras`, `timeout` and `runner`.
  test-shard-count:
    description: 'Split the test files into this many shards of equal duration. Default: `1`.'
  sibling-wheels:
    description: Wheels of the release's other packages, or folders of them. Whatever requires such a
      package gets the wheel for its own cell, and never an index's.
  test-infra:
    description: 'Plan as pytorch/test-infra does: every variant and Python that torch currently publishes,
      with torch from the event''s channel. Any of its inputs turns this on. Default: `false`.'
  package-type:
    description: 'test-infra''s input; only `wheel`. Default: `wheel`.'
  os:
    description: 'test-infra''s input: `linux`, `linux-aarch64`, `macos-arm64` or `windows`.'
  channel:
    description: 'test-infra''s input: torch''s channel. Choices: `release`, `test`, `nightly`. Default:
      the event''s.'
  with-cpu:
    description: 'test-infra''s input: CPU rows. Default: `true`.'
  with-cuda:
    description: 'test-infra''s input: CUDA rows. Default: `true`.'
  with-rocm:
    description: 'test-infra''s input: ROCm rows. Default: `true`.'
  with-xpu:
    description: 'test-infra''s input: XPU rows. Default: `false`.'
  build-python-only:
    description: 'test-infra''s input: only the oldest Python. Default: `false`.'
  python-versions:
    description: 'test-infra''s input: in place of all of torch''s Pythons.'
  use-only-dl-pytorch-org:
    description: 'test-infra''s input: take torch from its own index alone. Default: `false`.'
  getting-started:
    description: 'test-infra''s input for its website; refused. Default: `false`.'
  test-infra-repository:
    description: test-infra's input; has no effect, and says so.
  test-infra-ref:
    description: test-infra's input; has no effect, and says so.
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
  compile-matrix:
    description: 'The jobs that compile ahead of the builds: each a row, with its `compile_shard`.'
    value: ${{ steps.torchship.outputs.compile-matrix }}
  compile-count:
    description: How many of those there are.
    value: ${{ steps.torchship.outputs.compile-count }}
  merge-matrix:
    description: 'The jobs that merge: each with the pattern of its `parts`, and the `artifact_name` of
      the merged wheel.'
    value: ${{ steps.torchship.outputs.merge-matrix }}
  merge-count:
    description: How many of those there are.
    value: ${{ steps.torchship.outputs.merge-count }}
  name:
    description: The project's name.
    value: ${{ steps.torchship.outputs.name }}
  version:
    description: The wheels' version, without a local label.
    value: ${{ steps.torchship.outputs.version }}
  build-here:
    description: 'With `build-on`: the only row of a pure library''s pull request, which needs no job
      of its own. Otherwise empty.'
    value: ${{ steps.torchship.outputs.build-here }}
  kind:
    description: '`project`, `development`, `nightly`, `candidate` or `release`.'
    value: ${{ steps.torchship.outputs.kind }}
  channel:
    description: 'Where the wheels belong: `nightly`, `test` or `release`.'
    value: ${{ steps.torchship.outputs.channel }}
  publish:
    description: Whether this run's wheels are to be published.
    value: ${{ steps.torchship.outputs.publish }}
  publish-artifacts:
    description: The artifact names of the rows marked for publishing, as JSON.
    value: ${{ steps.torchship.outputs.publish-artifacts }}
  fetch-depth:
    description: 'For the builds'' checkout: `0` if the project reads git tags, else `1`.'
    value: ${{ steps.torchship.outputs.fetch-depth }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_RUN_NAME: ${{ inputs.run-name }}
      TORCHSHIP_INPUT_BUILD_ON: ${{ inputs.build-on }}
      TORCHSHIP_INPUT_ESCAPE_MATRICES: ${{ inputs.escape-matrices }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_TORCH_CHANNEL: ${{ inputs.torch-channel }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_PLATFORM: ${{ inputs.platform }}
      TORCHSHIP_INPUT_LIVE_VARIANTS: ${{ inputs.live-variants }}
      TORCHSHIP_INPUT_BUILD_ONCE: ${{ inputs.build-once }}
      TORCHSHIP_INPUT_MERGE: ${{ inputs.merge }}
      TORCHSHIP_INPUT_MAX_FILE_SIZE: ${{ inputs.max-file-size }}
      TORCHSHIP_INPUT_INCLUDE: ${{ inputs.include }}
      TORCHSHIP_INPUT_EXCLUDE: ${{ inputs.exclude }}
      TORCHSHIP_INPUT_ALLOW_FAILURE: ${{ inputs.allow-failure }}
      TORCHSHIP_INPUT_OVERRIDES: ${{ inputs.overrides }}
      TORCHSHIP_INPUT_PULL_REQUEST_CELLS: ${{ inputs.pull-request-cells }}
      TORCHSHIP_INPUT_FULL_MATRIX_LABEL: ${{ inputs.full-matrix-label }}
      TORCHSHIP_INPUT_MISSING_FROM: ${{ inputs.missing-from }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_CLEAN_CACHE: ${{ inputs.clean-cache }}
      TORCHSHIP_INPUT_PACKAGE_VERSION: ${{ inputs.package-version }}
      TORCHSHIP_INPUT_VERSION_FILE: ${{ inputs.version-file }}
      TORCHSHIP_INPUT_TAG_PREFIX: ${{ inputs.tag-prefix }}
      TORCHSHIP_INPUT_NIGHTLY_VERSION: ${{ inputs.nightly-version }}
      TORCHSHIP_INPUT_BUILD_KIND: ${{ inputs.build-kind }}
      TORCHSHIP_INPUT_PUBLISH: ${{ inputs.publish }}
      TORCHSHIP_INPUT_RELEASE: ${{ inputs.release }}
      TORCHSHIP_INPUT_EVENT: ${{ inputs.event }}
      TORCHSHIP_INPUT_REF: ${{ inputs.ref }}
      TORCHSHIP_INPUT_DISTRIBUTION_NAME: ${{ inputs.distribution-name }}
      TORCHSHIP_INPUT_NIGHTLY_NAME: ${{ inputs.nightly-name }}
      TORCHSHIP_INPUT_LOCAL_LABEL: ${{ inputs.local-label }}
      TORCHSHIP_INPUT_RUNNER: ${{ inputs.runner }}
      TORCHSHIP_INPUT_CONTAINER: ${{ inputs.container }}
      TORCHSHIP_INPUT_CONTAINER_OPTIONS: ${{ inputs.container-options }}
      TORCHSHIP_INPUT_TIMEOUT: ${{ inputs.timeout }}
      TORCHSHIP_INPUT_COMPILE_SHARDS: ${{ inputs.compile-shards }}
      TORCHSHIP_INPUT_TEST_VARIANT: ${{ inputs.test-variant }}
      TORCHSHIP_INPUT_TEST_RUNNER: ${{ inputs.test-runner }}
      TORCHSHIP_INPUT_TEST_REQUIRE_GPU: ${{ inputs.test-require-gpu }}
      TORCHSHIP_INPUT_TEST_CONTAINER: ${{ inputs.test-container }}
      TORCHSHIP_INPUT_TEST_CONTAINER_OPTIONS: ${{ inputs.test-container-options }}
      TORCHSHIP_INPUT_TEST_JOB_TIMEOUT: ${{ inputs.test-job-timeout }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS: ${{ inputs.test-requirements }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS_FILES: ${{ inputs.test-requirements-files }}
      TORCHSHIP_INPUT_TEST_EXTRAS: ${{ inputs.test-extras }}
      TORCHSHIP_INPUT_TEST_GROUPS: ${{ inputs.test-groups }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_ENVIRONMENT_FILE: ${{ inputs.environment-file }}
      TORCHSHIP_INPUT_BUILD_REQUIREMENTS: ${{ inputs.build-requirements }}
      TORCHSHIP_INPUT_REQUIREMENTS_FILES: ${{ inputs.requirements-files }}
      TORCHSHIP_INPUT_CONFIG_SETTINGS: ${{ inputs.config-settings }}
      TORCHSHIP_INPUT_ENVIRONMENT: ${{ inputs.environment }}
      TORCHSHIP_INPUT_SECRET_FILE_VARIABLE: ${{ inputs.secret-file-variable }}
      TORCHSHIP_INPUT_BUILD_SECRET: ${{ inputs.build-secret }}
      TORCHSHIP_INPUT_PRE_SCRIPT: ${{ inputs.pre-script }}
      TORCHSHIP_INPUT_SUBMODULES: ${{ inputs.submodules }}
      TORCHSHIP_INPUT_CUDA_ARCHITECTURES: ${{ inputs.cuda-architectures }}
      TORCHSHIP_INPUT_CUDA_HOME: ${{ inputs.cuda-home }}
      TORCHSHIP_INPUT_SDIST: ${{ inputs.sdist }}
      TORCHSHIP_INPUT_TEST_SHARDS: ${{ inputs.test-shards }}
      TORCHSHIP_INPUT_TEST_SHARD_COUNT: ${{ inputs.test-shard-count }}
      TORCHSHIP_INPUT_SIBLING_WHEELS: ${{ inputs.sibling-wheels }}
      TORCHSHIP_INPUT_TEST_INFRA: ${{ inputs.test-infra }}
      TORCHSHIP_INPUT_PACKAGE_TYPE: ${{ inputs.package-type }}
      TORCHSHIP_INPUT_OS: ${{ inputs.os }}
      TORCHSHIP_INPUT_CHANNEL: ${{ inputs.channel }}
      TORCHSHIP_INPUT_WITH_CPU: ${{ inputs.with-cpu }}
      TORCHSHIP_INPUT_WITH_CUDA: ${{ inputs.with-cuda }}
      TORCHSHIP_INPUT_WITH_ROCM: ${{ inputs.with-rocm }}
      TORCHSHIP_INPUT_WITH_XPU: ${{ inputs.with-xpu }}
      TORCHSHIP_INPUT_BUILD_PYTHON_ONLY: ${{ inputs.build-python-only }}
      TORCHSHIP_INPUT_PYTHON_VERSIONS: ${{ inputs.python-versions }}
      TORCHSHIP_INPUT_USE_ONLY_DL_PYTORCH_ORG: ${{ inputs.use-only-dl-pytorch-org }}
      TORCHSHIP_INPUT_GETTING_STARTED: ${{ inputs.getting-started }}
      TORCHSHIP_INPUT_TEST_INFRA_REPOSITORY: ${{ inputs.test-infra-repository }}
      TORCHSHIP_INPUT_TEST_INFRA_REF: ${{ inputs.test-infra-ref }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_STDIN_INPUT: complete
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" generate-matrix <<'INPUT'
      ${{ toJSON(inputs.complete) }}
      INPUT
