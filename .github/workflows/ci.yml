name: CI
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  schedule:
    # New torch and conda-forge releases can break a commit that passed.
    - cron: "17 5 * * 1"

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Allow the network namespace that the workflow tests run in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: $/actions/setup-conda
        with:
          python-version: ${{ matrix.python }}
          compiler: none
          prefix: ${{ runner.temp }}/python
          activate: false
      # The runner's /tmp is in memory, and torch cannot be linked into it from the cache.
      - run: scripts/test
        env:
          TORCHSHIP_PYTHON: ${{ runner.temp }}/python/bin/python
          TMPDIR: ${{ runner.temp }}
      - if: github.event_name == 'schedule'
        run: scripts/test -m slow
        env:
          TORCHSHIP_PYTHON: ${{ runner.temp }}/python/bin/python
          TMPDIR: ${{ runner.temp }}

  workflow:
    strategy:
      fail-fast: false
      matrix:
        example: [axpy, cmake, pure]
    uses: $/.github/workflows/wheels.yml
    with:
      directory: examples/${{ matrix.example }}
      python-version: "3.12"
      platform: linux-x86_64, linux-aarch64, macos-arm64, windows-x86_64
      container: ${{ matrix.example == 'axpy' && 'amazonlinux:2023' || '' }}
      # The repository's tags are torchship's versions, not the examples'.
      package-version: 0.0.${{ github.run_number }}

  actions:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: $/actions/setup-conda
        with:
          python-version: "3.12"
          compiler: clang
      - uses: $/actions/install-pytorch
        with:
          torch-channel: nightly
      - id: build
        uses: $/actions/build-wheel
        with:
          directory: examples/axpy
      - uses: $/actions/test-wheel
        with:
          directory: examples/axpy
          wheels: ${{ steps.build.outputs.wheel }}
          # A pipe, so that on Windows it takes Git's bash.
          before-test: echo ready | grep ready
      - uses: $/actions/doctor
      - uses: $/actions/system-info

  windows-cuda:
    uses: $/.github/workflows/wheels.yml
    with:
      name: cuda
      directory: examples/axpy
      python-version: "3.12"
      platform: windows-x86_64
      variant: cu130, cu132
      cuda-architectures: "8.0"
      package-version: 0.0.${{ github.run_number }}

  gate:
    needs: [checks, workflow, actions, windows-cuda]
    if: always()
    runs-on: ubuntu-latest
    permissions: {}
    steps:
      - uses: $/actions/gate
        with:
          needs: ${{ toJSON(needs) }}

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: $/actions/keep-alive
