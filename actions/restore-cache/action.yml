name: torchship restore-cache
description: Restore torchship's caches from an earlier run. End the job with save-cache.
inputs:
  cache:
    description: >-
      `small` is compiler output, chosen conda packages and passed checks; `all` adds downloads;
      `none` is nothing. `auto` is `small`, but `none` on a tag.
    default: auto
  cell:
    description: The job's row of the matrix, as JSON. Each cell has a cache of its own.
  name:
    description: More text for the key, to keep this job's cache apart from others.
outputs:
  compiler-cache:
    description: The value for the input `compiler-cache` of the step that builds.
    value: ${{ steps.plan.outputs.compiler-cache }}
  objects:
    description: >-
      A name for artifacts of compiled objects to start with. It is the same for every Python.
    value: ${{ steps.plan.outputs.objects }}
  common-objects:
    description: The same, for the objects that every torch and CUDA may need.
    value: ${{ steps.plan.outputs.common-objects }}
  restored:
    description: The key of the small cache that was restored, if any.
    value: ${{ steps.small.outputs.cache-matched-key }}
runs:
  using: composite
  steps:
    - id: plan
      shell: sh
      env:
        TORCHSHIP_INPUT_CACHE: ${{ inputs.cache }}
        TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
        TORCHSHIP_STDIN_INPUT: cell
      run: | # zizmor: ignore[template-injection] it stays data
        exec sh "$GITHUB_ACTION_PATH/../../scripts/run" carry-cache plan <<'INPUT'
        ${{ toJSON(inputs.cell) }}
        INPUT
    - id: small
      if: steps.plan.outputs.key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.path }}
        key: ${{ steps.plan.outputs.key }}
        restore-keys: ${{ steps.plan.outputs.restore-keys }}
    - id: downloads
      if: steps.plan.outputs.downloads-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.downloads-path }}
        key: ${{ steps.plan.outputs.downloads-key }}
    - if: steps.plan.outputs.key != ''
      shell: sh
      env:
        TORCHSHIP_INPUT_RESTORED: |
          ${{ steps.small.outputs.cache-matched-key }}
          ${{ steps.downloads.outputs.cache-matched-key }}
      run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" carry-cache unpack
