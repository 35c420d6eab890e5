# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship find-release
description: Find the tag and the commit of a project's latest release.
inputs:
  directory:
    description: 'The project''s folder. Default: `.`.'
  release:
    description: 'A tag, or `latest` for the highest that is not a pre-release. Default: `latest`.'
  tag-prefix:
    description: 'What a release tag has before its version, such as `plugin-v`. Default: `v`, or nothing.'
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
  tag:
    description: The tag.
    value: ${{ steps.torchship.outputs.tag }}
  version:
    description: The version it names.
    value: ${{ steps.torchship.outputs.version }}
  commit:
    description: Its commit.
    value: ${{ steps.torchship.outputs.commit }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_RELEASE: ${{ inputs.release }}
      TORCHSHIP_INPUT_TAG_PREFIX: ${{ inputs.tag-prefix }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" find-release
