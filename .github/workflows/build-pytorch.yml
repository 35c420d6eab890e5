name: Build PyTorch
on:
  workflow_call:
    inputs:
      ref:
        description: >-
          `nightly` (the default) or a nightly's version, which need no compile; or a branch, a tag,
          a full commit hash, or a pull request as `pull/123`.
        type: string
      pin-file:
        description: A file of the caller's repository that holds a ref. If it exists, it wins.
        type: string
      repository:
        description: Torch's source, as `owner/name` or a git URL, if it is not pytorch/pytorch.
        type: string
      python-version:
        description: The Python to build for.
        type: string
      variant:
        description: The variant to build, such as `cpu` or `cu130`.
        type: string
      compiler:
        description: "`gcc`, `clang`, or `system` for the runner's or the container's own."
        type: string
      runner:
        description: The runner's label. A compile needs many cores and a large disk.
        type: string
        default: ubuntu-latest
      container:
        description: The image to build in.
        type: string
      container-options:
        description: Docker's options for it.
        type: string
      timeout-minutes:
        description: The job's time limit.
        type: number
        default: 360
      build-command:
        description: A shell command that builds torch in its checkout, and leaves one wheel in `dist`.
        type: string
      environment:
        description: Variables for torch's build, one NAME=VALUE a line.
        type: string
      packages:
        description: More conda packages for torch's build.
        type: string
      cuda-architectures:
        description: GPU architectures to compile for.
        type: string
      cuda-home:
        description: An installed CUDA toolkit to use in place of conda-forge's.
        type: string
      required-space:
        description: The free disk space, in GB, without which no compile starts.
        type: string
      cache-scope:
        description: Text for whatever else shapes the wheel. Other text means another wheel.
        type: string
      secret-file-variable:
        description: The variable that gives the build the path of the file holding `build-secret`.
        type: string
      artifact:
        description: The name of the artifact that gets the wheel.
        type: string
        default: torch-wheel
      retention-days:
        description: How long the artifact is kept.
        type: number
        default: 7
    secrets:
      build-secret:
        description: Text that the build gets as a private file, such as a remote cache's key.
      repository-token:
        description: A token that may read `repository`, if that is private.
    outputs:
      commit:
        description: The commit of torch, for every other job of the run.
        value: ${{ jobs.torch.outputs.commit }}
      ref:
        description: The `ref` that gives this torch again, as the commit or a nightly's version.
        value: ${{ jobs.torch.outputs.ref }}
      artifact:
        description: The artifact that holds the wheel.
        value: ${{ jobs.torch.outputs.artifact }}
      torch-version:
        description: The wheel's version.
        value: ${{ jobs.torch.outputs.torch-version }}
      built:
        description: Whether torch was compiled in this run.
        value: ${{ jobs.torch.outputs.built }}

permissions: {}

jobs:
  torch:
    runs-on: ${{ inputs.runner }}
    container:
      image: ${{ inputs.container }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ inputs.container-options }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    permissions:
      contents: read
    outputs:
      commit: ${{ steps.keys.outputs.commit }}
      ref: ${{ steps.keys.outputs.ref }}
      artifact: ${{ inputs.artifact }}
      torch-version: ${{ steps.build.outputs.torch-version }}
      built: ${{ steps.build.outputs.built }}
    steps:
      - uses: $/actions/prepare-host
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: keys
        name: Resolve the commit
        uses: $/actions/build-pytorch
        with:
          dry-run: true
          ref: ${{ inputs.ref }}
          pin-file: ${{ inputs.pin-file }}
          repository: ${{ inputs.repository }}
          repository-token: ${{ secrets.repository-token }}
          python-version: ${{ inputs.python-version }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          build-command: ${{ inputs.build-command }}
          environment: ${{ inputs.environment }}
          packages: ${{ inputs.packages }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          cuda-home: ${{ inputs.cuda-home }}
          cache-scope: ${{ format('{0} {1}', inputs.container, inputs.cache-scope) }}
      - id: wheel-cache
        name: Restore the wheel
        if: steps.keys.outputs.wheel-cache-key != ''
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.keys.outputs.wheel-cache-dir }}
          key: ${{ steps.keys.outputs.wheel-cache-key }}
      - id: compiler-cache
        name: Restore the compiler cache
        if: steps.keys.outputs.wheel-cache-key != '' && steps.wheel-cache.outputs.cache-hit != 'true'
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.keys.outputs.compiler-cache-dir }}
          key: ${{ steps.keys.outputs.compiler-cache-key }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ steps.keys.outputs.compiler-cache-key }}-
      - id: build
        name: Get the wheel
        uses: $/actions/build-pytorch
        with:
          ref: ${{ steps.keys.outputs.ref }}
          repository: ${{ inputs.repository }}
          repository-token: ${{ secrets.repository-token }}
          python-version: ${{ inputs.python-version }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          build-command: ${{ inputs.build-command }}
          environment: ${{ inputs.environment }}
          packages: ${{ inputs.packages }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          cuda-home: ${{ inputs.cuda-home }}
          cache-scope: ${{ format('{0} {1}', inputs.container, inputs.cache-scope) }}
          required-space: ${{ inputs.required-space }}
          secret-file-variable: ${{ inputs.secret-file-variable }}
          build-secret: ${{ secrets.build-secret }}
          output-dir: ${{ runner.temp }}/torch-wheel
      - name: Save the wheel
        if: steps.build.outputs.built == 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.keys.outputs.wheel-cache-dir }}
          key: ${{ steps.keys.outputs.wheel-cache-key }}
      - name: Upload the wheel
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ inputs.artifact }}
          path: ${{ steps.build.outputs.wheel }}
          if-no-files-found: error
          compression-level: 0
          retention-days: ${{ inputs.retention-days }}
          overwrite: ${{ github.run_attempt != '1' }}
      # Also after a failure or a timeout, so that the next run goes on from there.
      - name: Save the compiler cache
        if: always() && steps.compiler-cache.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.keys.outputs.compiler-cache-dir }}
          key: ${{ steps.compiler-cache.outputs.cache-primary-key }}
