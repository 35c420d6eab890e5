# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship bisect
description: Find the first nightly or release of torch that breaks a library.
inputs:
  directory:
    description: 'The project''s folder. Default: `.`.'
  good:
    description: 'A torch that works: a nightly''s version, a day such as `2026-08-01`, or a release.
      Default: with `watch`, the last nightly that passed.'
  bad:
    description: 'A later torch that fails. `nightly` is the newest nightly, and `latest` the newest release.
      Default: `nightly`, or `latest` if `good` is a release.'
  command:
    description: A shell command that judges each torch, in place of building and testing the project.
      Exit code 0 is good, 125 is skipped, and any other is bad.
  retries:
    description: 'How many more times a failure must occur before it counts. Default: `2`.'
  skip:
    description: Versions or days to step over.
  watch:
    description: 'For a daily run: test the newest nightly, and search only if it fails. The exit code
      is then 1. Default: `false`.'
  resume:
    description: 'Reuse the steps of a search that did not finish. Default: `true`.'
  state-dir:
    description: 'Where those steps are kept, with the last nightly that passed. Default: a folder in
      the cache.'
  report-file:
    description: Where to write the output `report` too, for `report-nightly`.
  torch-repository:
    description: 'Torch''s source or a mirror of it, which says what commit a nightly was cut from. Default:
      `pytorch/pytorch`.'
  python-version:
    description: 'The Python version, such as `3.12`. Default: the config''s first, else that of the machine''s
      `python3`.'
  variant:
    description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`. Default: the config''s first, else
      `cpu`.'
  compiler:
    description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s own,
      which macOS and Windows always take; `none`. Default: the config''s first, else `gcc`.'
  overrides:
    description: Override settings for the cells that match a `select` rule. In a flag or an input, write
      the tables as YAML or JSON.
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
  packages:
    description: More conda packages, such as `openblas` or `cmake>=3.30`.
  environment-file:
    description: A conda `environment.yml`. Its pip section is installed too.
  sysroot:
    description: 'The glibc version that the compiler builds for. Default: `2.28`.'
  with-conda:
    description: 'Put a real `conda` on PATH, for scripts that call it. Default: `false`.'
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
  test-requirements:
    description: Python packages that the tests need.
  test-requirements-files:
    description: Requirements files to install for the tests.
  test-extras:
    description: The wheel's extras to install.
  test-groups:
    description: Dependency groups of `pyproject.toml` to install for the tests.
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
  test-require-gpu:
    description: 'Fail the test if torch sees no GPU. Default: on for a GPU variant that has a `test-runner`.'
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
  last-good:
    description: The last version of torch that works, such as `2.13.0.dev20260801`.
    value: ${{ steps.torchship.outputs.last-good }}
  first-bad:
    description: The first one that fails. It is empty unless `status` is `found`.
    value: ${{ steps.torchship.outputs.first-bad }}
  status:
    description: '`found`, `both-good`, `both-bad`, `reversed` or `unfinished`; with `watch`, `passed`
      in place of `both-good`.'
    value: ${{ steps.torchship.outputs.status }}
  commits:
    description: Torch's commits between the two, as `OLD..NEW`.
    value: ${{ steps.torchship.outputs.commits }}
  report:
    description: All that was found, with each step, as JSON.
    value: ${{ steps.torchship.outputs.report }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_GOOD: ${{ inputs.good }}
      TORCHSHIP_INPUT_BAD: ${{ inputs.bad }}
      TORCHSHIP_INPUT_COMMAND: ${{ inputs.command }}
      TORCHSHIP_INPUT_RETRIES: ${{ inputs.retries }}
      TORCHSHIP_INPUT_SKIP: ${{ inputs.skip }}
      TORCHSHIP_INPUT_WATCH: ${{ inputs.watch }}
      TORCHSHIP_INPUT_RESUME: ${{ inputs.resume }}
      TORCHSHIP_INPUT_STATE_DIR: ${{ inputs.state-dir }}
      TORCHSHIP_INPUT_REPORT_FILE: ${{ inputs.report-file }}
      TORCHSHIP_INPUT_TORCH_REPOSITORY: ${{ inputs.torch-repository }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_OVERRIDES: ${{ inputs.overrides }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_PACKAGES: ${{ inputs.packages }}
      TORCHSHIP_INPUT_ENVIRONMENT_FILE: ${{ inputs.environment-file }}
      TORCHSHIP_INPUT_SYSROOT: ${{ inputs.sysroot }}
      TORCHSHIP_INPUT_WITH_CONDA: ${{ inputs.with-conda }}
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
      TORCHSHIP_INPUT_TEST_REQUIREMENTS: ${{ inputs.test-requirements }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS_FILES: ${{ inputs.test-requirements-files }}
      TORCHSHIP_INPUT_TEST_EXTRAS: ${{ inputs.test-extras }}
      TORCHSHIP_INPUT_TEST_GROUPS: ${{ inputs.test-groups }}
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
      TORCHSHIP_INPUT_TEST_REQUIRE_GPU: ${{ inputs.test-require-gpu }}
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
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" bisect
