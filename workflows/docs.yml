name: Docs
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
# An older push must not be deployed last.
concurrency:
  group: docs-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  docs:
    uses: torchship/actions/.github/workflows/docs.yml@v1

  deploy:
    needs: docs
    if: >-
      !cancelled() && needs.docs.result == 'success'
      && github.event_name == 'push'
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    permissions:
      contents: write
