# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship system-info
description: Report the host, its GPUs, its cloud instance and torch.
inputs:
  prefix:
    description: 'The environment''s folder. Default: the one that `name` gives, else the active one.'
  name:
    description: The environment's name, in place of a prefix.
  torch:
    description: 'Add torch''s environment report, if torch is installed. Default: `true`.'
  ec2:
    description: 'Ask EC2 which instance this is. Default: `false`.'
  ec2-endpoint:
    description: 'The address of the instance metadata service. Default: EC2''s own.'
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
  cpus:
    description: How many cores this process may use.
    value: ${{ steps.torchship.outputs.cpus }}
  memory:
    description: How many bytes of memory it may use.
    value: ${{ steps.torchship.outputs.memory }}
  glibc:
    description: The version of glibc.
    value: ${{ steps.torchship.outputs.glibc }}
  gpus:
    description: A JSON list of the GPUs.
    value: ${{ steps.torchship.outputs.gpus }}
  report:
    description: A JSON object with every section of the report.
    value: ${{ steps.torchship.outputs.report }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_TORCH: ${{ inputs.torch }}
      TORCHSHIP_INPUT_EC2: ${{ inputs.ec2 }}
      TORCHSHIP_INPUT_EC2_ENDPOINT: ${{ inputs.ec2-endpoint }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" system-info
