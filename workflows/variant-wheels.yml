# A wheel for each of torch's variants, with the inputs and scripts of pytorch/test-infra.
# Nightlies and release tags go to a per-variant index on S3.
name: Variant wheels
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [nightly, main, "release/*"]
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-rc[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  generate-matrix:
    uses: torchship/actions/.github/workflows/generate_binary_build_matrix.yml@v1
    with:
      package-type: wheel
      os: linux
      with-rocm: disable

  filter-matrix:
    needs: generate-matrix
    if: ${{ !cancelled() && needs.generate-matrix.result == 'success' }}
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.filter.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: filter
        uses: torchship/actions/filter-matrix@v1
        with:
          matrix: ${{ needs.generate-matrix.outputs.matrix }}
          script: .github/scripts/filter.py

  build:
    needs: filter-matrix
    if: ${{ !cancelled() && needs.filter-matrix.result == 'success' }}
    uses: torchship/actions/.github/workflows/build_wheels_linux.yml@v1
    with:
      repository: ${{ github.repository }}
      ref: ""
      build-matrix: ${{ needs.filter-matrix.outputs.matrix }}
      post-script: .github/scripts/install_dependencies.sh
      package-name: my_library

  publish:
    needs: build
    # A scheduled run builds a nightly. Remove the last test to publish those too.
    if: >-
      !cancelled() && needs.build.result == 'success'
      && needs.build.outputs.publish == 'true' && github.event_name != 'schedule'
    uses: torchship/actions/.github/workflows/publish.yml@v1
    permissions:
      id-token: write
    with:
      to: ${{ vars.WHEEL_INDEX }} # s3://my-bucket/whl
      aws-role: ${{ vars.WHEEL_INDEX_ROLE }}
      aws-region: us-east-1
      channel: ${{ needs.build.outputs.channel }}
      artifacts: ${{ needs.build.outputs.artifacts }}
      matrix: ${{ needs.build.outputs.matrix }}
