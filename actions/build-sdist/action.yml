# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship build-sdist
description: Make a source distribution, and prove that a wheel can be built from it.
inputs:
  directory:
    description: 'The project''s folder, which may be a subfolder of its repository, or its source distribution.
      Default: `.`.'
  output-dir:
    description: 'Where the source distribution goes. Default: `wheelhouse`.'
  prefix:
    description: 'An environment that has torch. Default: the one that `name` gives, else a new one.'
  name:
    description: The environment's name, in place of a prefix.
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
  include:
    description: Keep only the cells that match one of these rules.
  exclude:
    description: Drop the cells that match one of these rules.
  overrides:
    description: Override settings for the cells that match a `select` rule. In a flag or an input, write
      the tables as YAML or JSON.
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
  compile-shards:
    description: 'How many jobs of `wheels.yml` compile a cell''s files ahead of the builds, once for
      all Pythons. With `0`, each build job compiles its own files. Default: 1 if several Pythons would
      share much work, else 0.'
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
  sdist:
    description: The source distribution's path.
    value: ${{ steps.torchship.outputs.sdist }}
  sha256:
    description: Its SHA-256.
    value: ${{ steps.torchship.outputs.sha256 }}
  version:
    description: Its version.
    value: ${{ steps.torchship.outputs.version }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_TORCH_CHANNEL: ${{ inputs.torch-channel }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_COMPILER: ${{ inputs.compiler }}
      TORCHSHIP_INPUT_PLATFORM: ${{ inputs.platform }}
      TORCHSHIP_INPUT_LIVE_VARIANTS: ${{ inputs.live-variants }}
      TORCHSHIP_INPUT_BUILD_ONCE: ${{ inputs.build-once }}
      TORCHSHIP_INPUT_INCLUDE: ${{ inputs.include }}
      TORCHSHIP_INPUT_EXCLUDE: ${{ inputs.exclude }}
      TORCHSHIP_INPUT_OVERRIDES: ${{ inputs.overrides }}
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
      TORCHSHIP_INPUT_COMPILE_SHARDS: ${{ inputs.compile-shards }}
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
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" build-sdist
