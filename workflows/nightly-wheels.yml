# Native wheels against torch's nightly, for five Pythons, two compilers and two CPUs, published
# to PyPI every day. Most inputs of wheels.yml can go in [tool.torchship] instead.
name: Nightly wheels
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "45 12 * * *"
  workflow_dispatch:
    inputs:
      publish_to_pypi:
        description: Publish the wheels to PyPI
        type: boolean
        default: false

# Only a pull request's runs share a group, so a push never cancels a nightly.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

permissions: {}

jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with:
      directory: my_library
      python-version: "3.8, 3.9, 3.10, 3.11, 3.12"
      compiler: gcc, clang
      platform: linux-x86_64, linux-aarch64
      torch-channel: nightly
      container: amazonlinux:2023
      container-options: --user root
      packages: openblas scikit-build
      requirements-files: my_library/requirements.txt
      config-settings: |
        --build-option=--verbose
      nightly-name: my_library_nightly_{variant}
      nightly-version: date
      required-symbols: |
        my_library::my_operator
      ec2-report: true
      test-per-file: true
      test-reruns: 3
      test-job-timeout: 20
      overrides: |
        - select: platform:linux-aarch64
          test-job-timeout: 30
      publish: ${{ inputs.publish_to_pypi == true }}

  publish:
    needs: wheels
    if: >-
      !cancelled() && needs.wheels.result == 'success'
      && needs.wheels.outputs.publish == 'true'
    uses: torchship/actions/.github/workflows/publish.yml@v1
    with:
      pypi: true
      artifacts: ${{ needs.wheels.outputs.artifacts }}
      matrix: ${{ needs.wheels.outputs.matrix }}
    secrets:
      pypi-token: ${{ secrets.PYPI_TOKEN }}

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: torchship/actions/keep-alive@v1
