name: Wheels
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
    tags: ["v*"]
permissions: {contents: read}
jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
