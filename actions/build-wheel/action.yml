# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship build-wheel
description: Build, stamp, repair and audit one wheel against the installed torch.
inputs:
  directory:
    description: 'The project''s folder, which may be a subfolder of its repository, or its source distribution.
      Default: `.`.'
  output-dir:
    description: 'Where finished wheels go. Default: `wheelhouse`.'
  prefix:
    description: 'The environment''s folder. Default: the one that `name` gives, else the active one.'
  name:
    description: The environment's name, in place of a prefix.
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
  torch-index-url:
    description: 'The official index or a mirror, laid out as `URL/[nightly/|test/]<variant>/`. Default:
      `https://download.pytorch.org/whl`.'
  package-version:
    description: 'The wheel''s version. Default: the project''s own.'
  local-label:
    description: The part of the version after `+`, such as `cu130`.
  distribution-name:
    description: 'The wheel''s name. Default: the project''s own.'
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
    description: The wheel's path.
    value: ${{ steps.torchship.outputs.wheel }}
  sha256:
    description: Its SHA-256.
    value: ${{ steps.torchship.outputs.sha256 }}
  version:
    description: Its version.
    value: ${{ steps.torchship.outputs.version }}
  torch-version:
    description: The torch it was built against.
    value: ${{ steps.torchship.outputs.torch-version }}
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
      TORCHSHIP_INPUT_BUILD_COMMAND: ${{ inputs.build-command }}
      TORCHSHIP_INPUT_BUILD_REQUIREMENTS: ${{ inputs.build-requirements }}
      TORCHSHIP_INPUT_REQUIREMENTS_FILES: ${{ inputs.requirements-files }}
      TORCHSHIP_INPUT_CONFIG_SETTINGS: ${{ inputs.config-settings }}
      TORCHSHIP_INPUT_ENVIRONMENT: ${{ inputs.environment }}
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
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_PACKAGE_VERSION: ${{ inputs.package-version }}
      TORCHSHIP_INPUT_LOCAL_LABEL: ${{ inputs.local-label }}
      TORCHSHIP_INPUT_DISTRIBUTION_NAME: ${{ inputs.distribution-name }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" build-wheel
