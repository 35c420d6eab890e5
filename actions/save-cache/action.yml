name: torchship save-cache
description: Save what this job used of torchship's caches, unless restore-cache brought just that.
inputs:
  complete:
    description: Whether the build finished. If it did not, nothing that was restored is dropped.
    default: "true"
runs:
  using: composite
  steps:
    - id: pack
      shell: sh
      env:
        TORCHSHIP_INPUT_COMPLETE: ${{ inputs.complete }}
      run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" carry-cache pack
    - if: steps.pack.outputs.key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.pack.outputs.path }}
        key: ${{ steps.pack.outputs.key }}
    - if: steps.pack.outputs.downloads-key != ''
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.pack.outputs.downloads-path }}
        key: ${{ steps.pack.outputs.downloads-key }}
