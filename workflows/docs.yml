name: Docs
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  docs:
    uses: torchship/actions/.github/workflows/docs.yml@v1

  deploy:
    needs: docs
    if: github.event_name == 'push'
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    permissions:
      contents: write
