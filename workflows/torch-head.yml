# Builds torch's newest commit, then the library against it; tests that in shards and on
# hardware; and keeps the docs of each branch. Require the check `passed`.
#
# Repository variables:
#   DEV_IMAGE         the image to build and test in. Name it by digest, as a tag can move.
#   BUILD_RUNNER      a runner with many cores and a large disk.
#   TORCH_REF         `main` by default. `nightly` is a day behind, and needs no compile.
#   TORCH_REPOSITORY  torch's source, if it is not pytorch/pytorch.
#   BUILD_TORCH_CUDA, BUILD_PLUGIN, COVERAGE    `true` turns each on.
name: Torch HEAD
on:
  pull_request:
    branches: [master, "r[0-9]+.[0-9]+"]
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [master, "r[0-9]+.[0-9]+"]
    paths-ignore: ["experimental/**"]
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

permissions: {}

jobs:
  # On a pull request, paths-ignore would leave the required check waiting for ever.
  changes:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      ignored: ${{ steps.diff.outputs.ignored }}
    steps:
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - id: diff
        if: github.event_name == 'pull_request'
        run: |
          if git diff --quiet HEAD^ HEAD -- . ':!experimental'; then
            echo ignored=true >> "$GITHUB_OUTPUT"
          fi

  # The only job that asks what torch's HEAD is. The others take its wheel or its commit.
  pytorch:
    needs: changes
    if: needs.changes.outputs.ignored != 'true'
    uses: torchship/actions/.github/workflows/build-pytorch.yml@v1
    permissions:
      contents: read
    with:
      ref: ${{ vars.TORCH_REF || 'main' }}
      pin-file: .torch_pin
      repository: ${{ vars.TORCH_REPOSITORY }}
      python-version: "3.11"
      runner: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }}
      container: ${{ vars.DEV_IMAGE }}
      secret-file-variable: GOOGLE_APPLICATION_CREDENTIALS
    secrets:
      build-secret: ${{ secrets.GCLOUD_SERVICE_KEY }}

  pytorch-cuda:
    needs: pytorch
    if: >-
      !cancelled() && needs.pytorch.result == 'success'
      && vars.BUILD_TORCH_CUDA == 'true'
    uses: torchship/actions/.github/workflows/build-pytorch.yml@v1
    permissions:
      contents: read
    with:
      ref: ${{ needs.pytorch.outputs.ref }}
      repository: ${{ vars.TORCH_REPOSITORY }}
      python-version: "3.11"
      variant: cu130
      cuda-architectures: "7.5, 8.6"
      runner: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }}
      container: ${{ vars.DEV_IMAGE }}
      artifact: torch-with-cuda

  library:
    needs: pytorch
    if: ${{ !cancelled() && needs.pytorch.result == 'success' }}
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with:
      torch-artifact: ${{ needs.pytorch.outputs.artifact }}
      python-version: "3.11"
      runner: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }}
      container: ${{ vars.DEV_IMAGE }}
      build-command: scripts/build_wheel.sh
      environment: TORCH_COMMIT=${{ needs.pytorch.outputs.commit }}
      keep-files: build/test_*
      secret-file-variable: GOOGLE_APPLICATION_CREDENTIALS
      test: false
    secrets:
      build-secret: ${{ secrets.GCLOUD_SERVICE_KEY }}

  plugin:
    needs: pytorch
    if: >-
      !cancelled() && needs.pytorch.result == 'success'
      && vars.BUILD_PLUGIN == 'true'
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with:
      directory: plugins/cuda
      torch-artifact: ${{ needs.pytorch.outputs.artifact }}
      python-version: "3.11"
      runner: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }}
      container: ${{ vars.DEV_IMAGE }}
      secret-file-variable: GOOGLE_APPLICATION_CREDENTIALS
      test: false
    secrets:
      build-secret: ${{ secrets.GCLOUD_SERVICE_KEY }}

  cpu:
    needs: [pytorch, library]
    if: >-
      !cancelled() && needs.pytorch.result == 'success' && needs.library.result == 'success'
    uses: torchship/actions/.github/workflows/test.yml@v1
    permissions:
      contents: read
    with:
      name: cpu
      artifacts: ${{ needs.pytorch.outputs.artifact }}, ${{ needs.library.outputs.artifacts }}
      container: ${{ vars.DEV_IMAGE }}
      container-options: --shm-size 16g
      timeout-minutes: 270
      test-timeout: 4h
      test-command: test/run_tests.sh
      test-environment: TORCH_COMMIT=${{ needs.pytorch.outputs.commit }}
      test-shards: |
        - {name: ops 1, environment: {RUN_OP_TESTS1: 1}}
        - {name: ops 2, environment: {RUN_OP_TESTS2: 1}}
        - {name: cpp, environment: {RUN_CPP_TESTS: 1}}
      test-coverage: ${{ vars.COVERAGE }}
      test-secret-file-variable: GOOGLE_APPLICATION_CREDENTIALS
    secrets:
      test-secret: ${{ secrets.GCLOUD_SERVICE_KEY }}

  gpu:
    needs: [pytorch, library, plugin]
    if: >-
      !cancelled() && needs.pytorch.result == 'success'
      && needs.library.result == 'success' && needs.plugin.result == 'success'
    uses: torchship/actions/.github/workflows/test.yml@v1
    permissions:
      contents: read
    with:
      name: gpu
      artifacts: |
        ${{ needs.pytorch.outputs.artifact }}
        ${{ needs.library.outputs.artifacts }}
        ${{ needs.plugin.outputs.artifacts }}
      runner: gpu
      container: ${{ vars.DEV_IMAGE }}
      container-options: --gpus all --shm-size 16g
      test-command: test/run_tests.sh
      test-environment: PJRT_DEVICE=CUDA

  tpu:
    needs: [pytorch, library]
    if: >-
      !cancelled() && needs.pytorch.result == 'success' && needs.library.result == 'success'
    uses: torchship/actions/.github/workflows/test.yml@v1
    permissions:
      contents: read
    with:
      name: tpu
      artifacts: ${{ needs.pytorch.outputs.artifact }}, ${{ needs.library.outputs.artifacts }}
      runner: tpu
      run-on-events: push
      run-on-label: tpuci
      test-extras: tpu
      test-command: test/run_tests.sh
      test-environment: PJRT_DEVICE=TPU

  docs:
    needs: [pytorch, library]
    if: >-
      !cancelled() && needs.pytorch.result == 'success' && needs.library.result == 'success'
    uses: torchship/actions/.github/workflows/docs.yml@v1
    permissions:
      contents: read
    with:
      wheel-artifacts: "{${{ needs.pytorch.outputs.artifact }},${{ needs.library.outputs.artifacts }}}"
      container: ${{ vars.DEV_IMAGE }}

  site:
    needs: docs
    if: >-
      !cancelled() && needs.docs.result == 'success'
      && github.event_name == 'push'
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    with:
      version: auto
    secrets:
      token: ${{ secrets.BOT_TOKEN }}

  passed:
    needs: [changes, pytorch, pytorch-cuda, library, plugin, cpu, gpu, tpu, docs]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: torchship/actions/gate@v1
        with:
          needs: ${{ toJSON(needs) }}
          # Only what was turned off, since cancelling the run skips jobs too.
          allow-skipped: |
            ${{ needs.changes.outputs.ignored == 'true' && 'pytorch pytorch-cuda library plugin cpu gpu tpu docs' || '' }}
            ${{ vars.BUILD_TORCH_CUDA != 'true' && 'pytorch-cuda' || '' }}
            ${{ vars.BUILD_PLUGIN != 'true' && 'plugin gpu' || '' }}
