name: Generate a matrix, with the inputs of pytorch/test-infra
on:
  workflow_call:
    inputs:
      package-type:
        description: Only `wheel`.
        type: string
        default: wheel
      os:
        description: "`linux` or `linux-aarch64`."
        type: string
        default: linux
      channel:
        description: "torch's channel: `nightly`, `test` or `release`. Empty is the event's."
        type: string
      with-cpu:
        description: Rows for the CPU.
        type: string
        default: enable
      with-cuda:
        description: Rows for each live CUDA version.
        type: string
        default: enable
      with-rocm:
        description: Rows for each live ROCm version.
        type: string
        default: enable
      with-xpu:
        description: Rows for XPU.
        type: string
        default: disable
      build-python-only:
        description: Only the oldest Python.
        type: string
        default: disable
      python-versions:
        description: A JSON list, in place of all of torch's Pythons.
        type: string
        default: "[]"
      use-only-dl-pytorch-org:
        description: Take torch from its own index alone.
        type: string
        default: "false"
      getting-started:
        description: For PyTorch's website. Refused.
        type: boolean
        default: false
      test-infra-repository:
        description: Has no effect, and says so.
        type: string
      test-infra-ref:
        description: Has no effect, and says so.
        type: string
      # test-infra has none of these.
      directory:
        description: The project's folder in the repository.
        type: string
        default: .
      plan-runner:
        description: The runner of this job.
        type: string
        default: ubuntu-latest
    outputs:
      matrix:
        description: The rows. They have test-infra's fields, and more.
        value: ${{ jobs.generate.outputs.matrix }}

permissions: {}

jobs:
  generate:
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The version may come from tags.
          fetch-depth: 0
          filter: blob:none
          persist-credentials: false
      - id: plan
        name: Plan the cells
        uses: $/actions/generate-matrix
        with:
          test-infra: true
          directory: ${{ inputs.directory }}
          package-type: ${{ inputs.package-type }}
          os: ${{ inputs.os }}
          channel: ${{ inputs.channel }}
          with-cpu: ${{ inputs.with-cpu }}
          with-cuda: ${{ inputs.with-cuda }}
          with-rocm: ${{ inputs.with-rocm }}
          with-xpu: ${{ inputs.with-xpu }}
          build-python-only: ${{ inputs.build-python-only }}
          python-versions: ${{ inputs.python-versions }}
          use-only-dl-pytorch-org: ${{ inputs.use-only-dl-pytorch-org }}
          getting-started: ${{ inputs.getting-started }}
          test-infra-repository: ${{ inputs.test-infra-repository }}
          test-infra-ref: ${{ inputs.test-infra-ref }}
