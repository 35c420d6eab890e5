# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship merge-wheels
description: Merge the wheels for several torches and CUDAs into one that picks on import.
inputs:
  wheels:
    description: Wheels, folders of wheels, or globs.
  output-dir:
    description: 'Where finished wheels go. Default: `wheelhouse`.'
  label:
    description: A local label for the merged wheels, such as `cu130`. PyPI takes none.
  max-file-size:
    description: 'The index''s limit for one file, in MiB. `0` is no limit. Default: 100 under PyPI''s
      rules, and for a merged wheel with no label.'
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
  wheels:
    description: The paths of the merged wheels, as a JSON list.
    value: ${{ steps.torchship.outputs.wheels }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_WHEELS: ${{ inputs.wheels }}
      TORCHSHIP_INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
      TORCHSHIP_INPUT_LABEL: ${{ inputs.label }}
      TORCHSHIP_INPUT_MAX_FILE_SIZE: ${{ inputs.max-file-size }}
      TORCHSHIP_INPUT_REQUIRED_SYMBOLS: ${{ inputs.required-symbols }}
      TORCHSHIP_INPUT_REPAIR_EXCLUDE: ${{ inputs.repair-exclude }}
      TORCHSHIP_INPUT_WAIVE: ${{ inputs.waive }}
      TORCHSHIP_INPUT_REQUIRE_DEVICE_CODE: ${{ inputs.require-device-code }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" merge-wheels
