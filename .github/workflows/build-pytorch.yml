name: Build PyTorch
on:
  workflow_call:
    inputs:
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
      cache-scope:
        description: Text for whatever else shapes the wheel. Other text means another wheel.
        type: string
      artifact:
        description: The name of the artifact that gets the wheel.
        type: string
        default: torch-wheel
      retention-days:
        description: How long the artifact is kept.
        type: number
        default: 7
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      ref:
        description: '`nightly` or a nightly''s version, which have a ready wheel; or a branch, a
          tag, a full commit hash, or a pull request as `pull/123`.'
        type: string
      pin-file:
        description: A file that pins torch to a ref. If it exists, it overrides `ref`.
        type: string
      repository:
        description: 'Torch''s source: `owner/name` on the workflow''s server, or any git URL.'
        type: string
      python-version:
        description: The Python version, such as `"3.12"`.
        type: string
      variant:
        description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.'
        type: string
      compiler:
        description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s
          own, which macOS and Windows always take; `none`.'
        type: string
      build-command:
        description: A shell command that builds torch in its checkout, and leaves one wheel in `dist`.
        type: string
      environment:
        description: Variables for torch's build, such as `USE_DISTRIBUTED=0`.
        type: string
      packages:
        description: More conda packages for torch's build, such as `openblas`.
        type: string
      cuda-architectures:
        description: GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest`
          are the ends of torch's own list for each variant.
        type: string
      cuda-home:
        description: An installed CUDA toolkit to use.
        type: string
      allow-plain-http:
        description: Hosts that may be sent a password or token over `http://`.
        type: string
      required-space:
        description: The free disk space, in GB, that is required before a compile starts.
        type: string
      secret-file-variable:
        description: The variable that gives the build the path of the file holding `build-secret`.
        type: string
      # generated: end
    secrets:
      build-secret:
        description: Text that the build gets as a private file, such as a remote cache's key.
      repository-token:
        description: A token that may read `repository`, if that is private.
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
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
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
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
        with:
          job-timeout: ${{ inputs.timeout-minutes }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: keys
        name: Resolve the commit
        uses: $/actions/build-pytorch
        with:
          dry-run: true
          repository-token: ${{ secrets.repository-token }}
          cache-scope: ${{ format('{0} {1}', inputs.container, inputs.cache-scope) }}
          # generated: begin keys
          ref: ${{ inputs.ref }}
          pin-file: ${{ inputs.pin-file }}
          repository: ${{ inputs.repository }}
          python-version: ${{ inputs.python-version }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          build-command: ${{ inputs.build-command }}
          environment: ${{ inputs.environment }}
          packages: ${{ inputs.packages }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          cuda-home: ${{ inputs.cuda-home }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end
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
          repository-token: ${{ secrets.repository-token }}
          cache-scope: ${{ format('{0} {1}', inputs.container, inputs.cache-scope) }}
          build-secret: ${{ secrets.build-secret }}
          output-dir: ${{ runner.temp }}/torch-wheel
          # generated: begin build
          repository: ${{ inputs.repository }}
          python-version: ${{ inputs.python-version }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          build-command: ${{ inputs.build-command }}
          environment: ${{ inputs.environment }}
          packages: ${{ inputs.packages }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          cuda-home: ${{ inputs.cuda-home }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          required-space: ${{ inputs.required-space }}
          secret-file-variable: ${{ inputs.secret-file-variable }}
          # generated: end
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
      # An unfinished compile is saved so that the next run goes on from there. A finished one
      # is saved only where every branch can use it, since each entry takes up to 4 GB. In a
      # container a cancelled compile is still writing.
      - name: Save the compiler cache
        if: >-
          (!cancelled() || inputs.container == '')
          && steps.compiler-cache.outcome == 'success'
          && (
            steps.build.outcome != 'success'
            || github.event_name == 'schedule'
            || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
          )
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.keys.outputs.compiler-cache-dir }}
          key: ${{ steps.compiler-cache.outputs.cache-primary-key }}
