# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship deploy-pages
description: Have GitHub Pages serve an artifact that holds a branch's docs and index.
inputs:
  artifact-id:
    description: The artifact of this run that upload-pages-artifact made.
  commit:
    description: The commit of the site's branch. Pages may skip a commit that it has deployed before.
  folder:
    description: What the artifact was made from. A file there that holds secrets stops the deploy.
  allow-files:
    description: Globs of files to deploy though their kind holds secrets, such as `.env`.
  wait:
    description: 'How many seconds Pages may take to serve the site. Default: `600`.'
  github-token:
    description: The job's token.
    default: ${{ github.token }}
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
  url:
    description: The site's address.
    value: ${{ steps.torchship.outputs.url }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_ARTIFACT_ID: ${{ inputs.artifact-id }}
      TORCHSHIP_INPUT_COMMIT: ${{ inputs.commit }}
      TORCHSHIP_INPUT_FOLDER: ${{ inputs.folder }}
      TORCHSHIP_INPUT_ALLOW_FILES: ${{ inputs.allow-files }}
      TORCHSHIP_INPUT_WAIT: ${{ inputs.wait }}
      TORCHSHIP_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" deploy-pages
