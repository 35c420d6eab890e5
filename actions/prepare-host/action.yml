name: torchship prepare-host
description: Install tar, gzip, git and Python where they are missing. Use it before checkout.
runs:
  using: composite
  steps:
    - shell: sh
      run: sh "$GITHUB_ACTION_PATH/../../scripts/prepare-host.sh"
