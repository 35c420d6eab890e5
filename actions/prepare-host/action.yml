name: torchship prepare-host
description: Make a bare machine or container ready for checkout and torchship. Use it before checkout.
inputs:
  lfs:
    description: Install Git LFS too, if it is missing.
    default: "false"
  job-timeout:
    description: >-
      The job's `timeout-minutes`. torchship's commands then stop a little earlier, so that the
      job can still save its caches.
runs:
  using: composite
  steps:
    - shell: sh
      env:
        NEEDS_LFS: ${{ inputs.lfs }}
        JOB_TIMEOUT: ${{ inputs.job-timeout }}
        JOB_CONTAINER: ${{ job.container.id }}
      run: exec sh "$GITHUB_ACTION_PATH/../../scripts/prepare-host.sh"
