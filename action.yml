# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship
description: Build, audit and test the wheels of a PyTorch library.
author: torchship
branding:
  icon: package
  color: orange
inputs:
  directory:
    description: 'The project''s folder, which may be a subfolder of its repository, or its source distribution.
      Default: `.`.'
  output-dir:
    description: 'Where finished wheels go. Default: `wheelhouse`.'
  members:
    description: 'Folders or globs of several packages to build, each with its own config. Default: those
      of a uv workspace whose root is no package.'
  sibling-wheels:
    description: Wheels of the release's other packages, or folders of them. Whatever requires such a
      package gets the wheel for its own cell, and never an index's.
  cell:
    description: One row of generate-matrix, as JSON. Exactly that row is built.
  prefix:
    description: 'For a single cell: make the build''s environment here, and keep it.'
  prefix-if-needed:
    description: 'Make `prefix` only if the build needs torch or a compiler. Default: `false`.'
  lock-report:
    description: Also leave the build's lock here, even if the build fails. Unlike `lock-file`, it is
      never read. `{cell}` in the path stands for the cell's name.
  sdist:
    description: 'Make a source distribution too, and build one cell''s wheel from it. Default: `false`.'
  test:
    description: 'Test each wheel in a clean environment. Default: `true`.'
  parallel:
    description: 'How many cells to work on at once. They share `jobs`. Default: one for every two jobs.'
  compile-shard:
    description: 'Compile only this share of the files into `objects-dir`, and make no wheel: `2/4` is
      the second of four.'
  dry-run:
    description: 'Show the cells, wheels and settings, and build nothing. Default: `false`.'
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
  sysroot:
    description: 'The glibc version that the compiler builds for. Default: `2.28`.'
  with-conda:
    description: 'Put a real `conda` on PATH, for scripts that call it. Default: `false`.'
  lock-file:
    description: A lock file that pins the environment, torch and the build requirements. If it does not
      exist, it is written. `{cell}` in the path stands for the cell's name.
  build-command:
    description: 'A shell command to build with. It must leave one wheel in `dist` or in `$TORCHSHIP_WHEEL_DIR`.
      Default: the project''s PEP 517 backend.'
  build-requirements:
    description: Python packages to install for the build, besides those the project declares.
  requirements-files:
    description: Requirements files to install for the build.
  config-settings:
    description: Settings for the backend, as `KEY=VALUE`. A key may repeat.
  environment:
    description: Environment variables for the build and its scripts. `${NAME}` stands for a variable's
      value.
  sdist-environment:
    description: More variables for making the source distribution, such as a switch that turns CUDA off.
      The wheels do not get them.
  secret-file-variable:
    description: 'The variable that gives the build the path of the file holding `build-secret`. Default:
      `TORCHSHIP_SECRET_FILE`.'
  build-secret:
    description: Text that the build gets as a private file, which is removed afterwards.
  pre-script:
    description: A script in the project, or a shell command, to run first.
  post-script:
    description: A script or shell command to run on the finished wheel, `$TORCHSHIP_WHEEL`.
  keep-files:
    description: Globs of other files the build makes, such as test programs. They are packed, with their
      modes, into a tar file beside the wheel.
  submodules:
    description: 'Fetch git submodules that are not checked out. Default: `true`.'
  include-ignored:
    description: Globs of files that git ignores and the build needs, or that git does not track and the
      source distribution may hold.
  in-place:
    description: 'Build in the checkout itself, not in a copy. Default: `false`.'
  jobs:
    description: 'How many files to compile at once. Default: what cores and memory allow.'
  compiler-cache:
    description: 'Reuse earlier compiler output. Default: `true`, but `false` on a tag.'
  parallel-extensions:
    description: 'Compile the files of all of a `setup.py`''s extensions at once. `auto` does not if the
      project changes how setuptools compiles or links. Choices: `auto`, `always`, `never`. Default: `auto`.'
  precompiled-header:
    description: 'Precompile torch''s header. `auto` uses it only for files that start by including that
      header, so that it cannot change their meaning. Choices: `auto`, `always`, `never`. Default: `auto`.'
  untie-from-python:
    description: 'On Linux, compile a C++ or CUDA file without Python''s and pybind11''s headers where
      that changes nothing, so that all Pythons share its object. Default: `true`.'
  cuda-architectures:
    description: 'GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest` are
      the ends of torch''s own list for each variant. Default: those of torch''s own builds.'
  cuda-home:
    description: 'An installed CUDA toolkit to use. Default: conda-forge''s, matched to torch.'
  objects-dir:
    description: A folder to read compiled objects from and save them to, even if `compiler-cache` is
      off. Compile shards share their work through it, and a stopped build resumes from it.
  compiler-cache-url:
    description: 'A remote compiler cache: an `https`, `http`, `redis` or `file` address. Pull requests
      only read it.'
  compiler-cache-password:
    description: The password for `compiler-cache-url`, or a token if that address names no user.
  required-symbols:
    description: Symbols that the wheel's binaries must export, such as `mylib::add`.
  repair-exclude:
    description: Globs of more libraries that the wheel may need but should not bundle, such as `libmpi.so*`.
  waive:
    description: 'Names of findings to accept. Each waiver is printed. Choices: `abi3`, `against-torch`,
      `any-python`, `binary`, `build-record`, `cuda-major`, `cxx-runtime`, `device-code`, `exec-stack`,
      `forbidden-symbols`, `gil`, `instruction-set`, `lfs-pointer`, `libraries`, `macos-version`, `manylinux`,
      `metadata`, `missing-extension`, `missing-files`, `name`, `openmp`, `platform`, `pure`, `purelib`,
      `python-library`, `record`, `rpath`, `signature`, `soname-copies`, `stable-abi`, `stray-package`,
      `symbols`, `symlink`, `tags`, `torch`, `variant`.'
  require-device-code:
    description: 'Refuse a compiled CUDA or ROCm wheel with no GPU code in it. Default: `true`.'
  torch-pin:
    description: 'How the wheel pins torch. `auto` decides by what its binaries use. Choices: `auto`,
      `minor`, `exact`, `lower-bound`, `none`. Default: `auto`.'
  manylinux:
    description: 'The oldest Linux that the wheel must run on, such as `2.28`. Default: `2.28`, with only
      a warning if libstdc++ needs a newer one.'
  test-command:
    description: 'A shell command to test with. `{project}` stands for the project''s folder, and `{files}`
      for the test files. Default: `python -m pytest {files}` if there are test files to run.'
  test-arguments:
    description: Arguments for the test command, one a line. On the command line, the words after `--`.
  smoke-test-script:
    description: A Python script in the project, run before the test command.
  test-packages:
    description: Conda packages that the tests need.
  test-dependencies:
    description: 'Which versions of the wheel''s own requirements to test with. `lowest` tries their lower
      bounds. Choices: `newest`, `lowest`. Default: `newest`.'
  test-editable:
    description: 'Run the tests on an editable install of the project. The wheel is still imported first.
      Default: `false`.'
  before-test:
    description: A script in the project, or a shell command, to run before the wheel is installed.
  test-environment:
    description: Environment variables for the tests. `${NAME}` stands for a variable's value.
  test-timeout:
    description: 'How long a shard''s tests may take, such as `90s` or `20m`. `0` is no limit. Default:
      `1h`.'
  test-files:
    description: 'Globs or folders of test files in the project. A leading `!` leaves files out. Default:
      those in `tests` and `test`, where files are needed.'
  test-per-file:
    description: 'Run each test file in a process of its own. Default: `false`.'
  test-reruns:
    description: 'How many times to retry failed tests. A test that then passes is reported as flaky.
      Default: `0`.'
  test-coverage:
    description: 'Measure which Python lines run, with the project''s settings of coverage.py. Default:
      `false`.'
  test-results-dir:
    description: Where to write JUnit results, coverage and durations.
  test-keep-files:
    description: Globs of files that the tests write, such as `coverage.xml`, to copy into `test-results-dir`.
  test-artifacts:
    description: 'Tar files or folders that the tests find under `$TORCHSHIP_TEST_ARTIFACTS`. Default:
      the tar files in the folders of wheels.'
  test-cache-variables:
    description: Variables, such as `HF_HOME`, that each give the tests a folder whose content is kept
      between runs.
  test-cache-dir:
    description: 'Where the folders of `test-cache-variables` are. Default: in the cache.'
  test-secret-variables:
    description: '`NAME=value` lines, which the tests get as masked variables.'
  test-secret-file-variable:
    description: The variable that gives the tests the path of the file holding `test-secret`.
  test-secret:
    description: Text that the tests get as a private file, which is removed afterwards.
  test-imports:
    description: 'Modules to import, or `none`. Default: the wheel''s top-level packages.'
  test-skip-libraries:
    description: Globs of shared objects in the wheel that are not meant to load on this machine.
  test-shards:
    description: Named shards. Each has a `name`, and may have its own `environment`, `command`, `files`,
      `requirements`, `extras`, `timeout` and `runner`.
  test-shard-count:
    description: 'Split the test files into this many shards of equal duration. Default: `1`.'
  test-durations:
    description: The `durations.json` of an earlier run, to balance shards by.
  shard:
    description: 'The one shard to run: its name, its number, or `2/4` for the second of four. Default:
      all, in turn.'
  config:
    description: 'The config file. Default: `torchship.toml` or `pyproject.toml` in the project.'
  settings:
    description: Any config, as the text of a `torchship.toml`. It overrides the file, key by key.
  cache-dir:
    description: 'Where downloads, environments and compiler output are kept. Default: `~/.cache/torchship`.'
  offline:
    description: 'Use only the cache and local files. Default: `false`.'
  verbose:
    description: 'Print the output of every tool, as in GitHub Actions. Default: `false`.'
  allow-plain-http:
    description: Hosts that may be sent a password or token over `http://`.
  working-directory:
    description: The folder to run in.
    default: .
outputs:
  wheels:
    description: The paths of the finished wheels, as a JSON list.
    value: ${{ steps.torchship.outputs.wheels }}
  output-dir:
    description: The folder that holds them.
    value: ${{ steps.torchship.outputs.output-dir }}
  sdist:
    description: The path of the source distribution, if one was made. With `members`, the first.
    value: ${{ steps.torchship.outputs.sdist }}
  cells:
    description: 'For each cell, as JSON: its name, wheel, size, SHA-256, torch, seconds per stage, compiler
      cache hits and misses, the CPU seconds of compiling, and the files that are `tied-to-python` or
      `not-cached`. After a failed test, `kept-wheel` is the wheel. `allowed-failures` names its cells
      that failed and may.'
    value: ${{ steps.torchship.outputs.cells }}
  failed:
    description: How many cells failed in the library's own build or tests, allowed or not.
    value: ${{ steps.torchship.outputs.failed }}
  coverage:
    description: The percentage of lines that ran in any cell, if it was measured.
    value: ${{ steps.torchship.outputs.coverage }}
  coverage-file:
    description: The LCOV file with the coverage of all cells, if one was written.
    value: ${{ steps.torchship.outputs.coverage-file }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_MEMBERS: ${{ inputs.members }}
      TORCHSHIP_INPUT_SIBLING_WHEELS: ${{ inputs.sibling-wheels }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_PREFIX_IF_NEEDED: ${{ inputs.prefix-if-needed }}
      TORCHSHIP_INPUT_LOCK_REPORT: ${{ inputs.lock-report }}
      TORCHSHIP_INPUT_SDIST: ${{ inputs.sdist }}
      TORCHSHIP_INPUT_TEST: ${{ inputs.test }}
      TORCHSHIP_INPUT_PARALLEL: ${{ inputs.parallel }}
      TORCHSHIP_INPUT_COMPILE_SHARD: ${{ inputs.compile-shard }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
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
      TORCHSHIP_INPUT_SYSROOT: ${{ inputs.sysroot }}
      TORCHSHIP_INPUT_WITH_CONDA: ${{ inputs.with-conda }}
      TORCHSHIP_INPUT_LOCK_FILE: ${{ inputs.lock-file }}
      TORCHSHIP_INPUT_BUILD_COMMAND: ${{ inputs.build-command }}
      TORCHSHIP_INPUT_BUILD_REQUIREMENTS: ${{ inputs.build-requirements }}
      TORCHSHIP_INPUT_REQUIREMENTS_FILES: ${{ inputs.requirements-files }}
      TORCHSHIP_INPUT_CONFIG_SETTINGS: ${{ inputs.config-settings }}
      TORCHSHIP_INPUT_ENVIRONMENT: ${{ inputs.environment }}
      TORCHSHIP_INPUT_SDIST_ENVIRONMENT: ${{ inputs.sdist-environment }}
      TORCHSHIP_INPUT_SECRET_FILE_VARIABLE: ${{ inputs.secret-file-variable }}
      TORCHSHIP_INPUT_BUILD_SECRET: ${{ inputs.build-secret }}
      TORCHSHIP_INPUT_PRE_SCRIPT: ${{ inputs.pre-script }}
      TORCHSHIP_INPUT_POST_SCRIPT: ${{ inputs.post-script }}
      TORCHSHIP_INPUT_KEEP_FILES: ${{ inputs.keep-files }}
      TORCHSHIP_INPUT_SUBMODULES: ${{ inputs.submodules }}
      TORCHSHIP_INPUT_INCLUDE_IGNORED: ${{ inputs.include-ignored }}
      TORCHSHIP_INPUT_IN_PLACE: ${{ inputs.in-place }}
      TORCHSHIP_INPUT_JOBS: ${{ inputs.jobs }}
      TORCHSHIP_INPUT_COMPILER_CACHE: ${{ inputs.compiler-cache }}
      TORCHSHIP_INPUT_PARALLEL_EXTENSIONS: ${{ inputs.parallel-extensions }}
      TORCHSHIP_INPUT_PRECOMPILED_HEADER: ${{ inputs.precompiled-header }}
      TORCHSHIP_INPUT_UNTIE_FROM_PYTHON: ${{ inputs.untie-from-python }}
      TORCHSHIP_INPUT_CUDA_ARCHITECTURES: ${{ inputs.cuda-architectures }}
      TORCHSHIP_INPUT_CUDA_HOME: ${{ inputs.cuda-home }}
      TORCHSHIP_INPUT_OBJECTS_DIR: ${{ inputs.objects-dir }}
      TORCHSHIP_INPUT_COMPILER_CACHE_URL: ${{ inputs.compiler-cache-url }}
      TORCHSHIP_INPUT_COMPILER_CACHE_PASSWORD: ${{ inputs.compiler-cache-password }}
      TORCHSHIP_INPUT_REQUIRED_SYMBOLS: ${{ inputs.required-symbols }}
      TORCHSHIP_INPUT_REPAIR_EXCLUDE: ${{ inputs.repair-exclude }}
      TORCHSHIP_INPUT_WAIVE: ${{ inputs.waive }}
      TORCHSHIP_INPUT_REQUIRE_DEVICE_CODE: ${{ inputs.require-device-code }}
      TORCHSHIP_INPUT_TORCH_PIN: ${{ inputs.torch-pin }}
      TORCHSHIP_INPUT_MANYLINUX: ${{ inputs.manylinux }}
      TORCHSHIP_INPUT_TEST_COMMAND: ${{ inputs.test-command }}
      TORCHSHIP_INPUT_TEST_ARGUMENTS: ${{ inputs.test-arguments }}
      TORCHSHIP_INPUT_SMOKE_TEST_SCRIPT: ${{ inputs.smoke-test-script }}
      TORCHSHIP_INPUT_TEST_PACKAGES: ${{ inputs.test-packages }}
      TORCHSHIP_INPUT_TEST_DEPENDENCIES: ${{ inputs.test-dependencies }}
      TORCHSHIP_INPUT_TEST_EDITABLE: ${{ inputs.test-editable }}
      TORCHSHIP_INPUT_BEFORE_TEST: ${{ inputs.before-test }}
      TORCHSHIP_INPUT_TEST_ENVIRONMENT: ${{ inputs.test-environment }}
      TORCHSHIP_INPUT_TEST_TIMEOUT: ${{ inputs.test-timeout }}
      TORCHSHIP_INPUT_TEST_FILES: ${{ inputs.test-files }}
      TORCHSHIP_INPUT_TEST_PER_FILE: ${{ inputs.test-per-file }}
      TORCHSHIP_INPUT_TEST_RERUNS: ${{ inputs.test-reruns }}
      TORCHSHIP_INPUT_TEST_COVERAGE: ${{ inputs.test-coverage }}
      TORCHSHIP_INPUT_TEST_RESULTS_DIR: ${{ inputs.test-results-dir }}
      TORCHSHIP_INPUT_TEST_KEEP_FILES: ${{ inputs.test-keep-files }}
      TORCHSHIP_INPUT_TEST_ARTIFACTS: ${{ inputs.test-artifacts }}
      TORCHSHIP_INPUT_TEST_CACHE_VARIABLES: ${{ inputs.test-cache-variables }}
      TORCHSHIP_INPUT_TEST_CACHE_DIR: ${{ inputs.test-cache-dir }}
      TORCHSHIP_INPUT_TEST_SECRET_VARIABLES: ${{ inputs.test-secret-variables }}
      TORCHSHIP_INPUT_TEST_SECRET_FILE_VARIABLE: ${{ inputs.test-secret-file-variable }}
      TORCHSHIP_INPUT_TEST_SECRET: ${{ inputs.test-secret }}
      TORCHSHIP_INPUT_TEST_IMPORTS: ${{ inputs.test-imports }}
      TORCHSHIP_INPUT_TEST_SKIP_LIBRARIES: ${{ inputs.test-skip-libraries }}
      TORCHSHIP_INPUT_TEST_SHARDS: ${{ inputs.test-shards }}
      TORCHSHIP_INPUT_TEST_SHARD_COUNT: ${{ inputs.test-shard-count }}
      TORCHSHIP_INPUT_TEST_DURATIONS: ${{ inputs.test-durations }}
      TORCHSHIP_INPUT_SHARD: ${{ inputs.shard }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_STDIN_INPUT: cell
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/scripts/run" wheels <<'INPUT'
      ${{ toJSON(inputs.cell) }}
      INPUT
