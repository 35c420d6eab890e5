# Docs on gh-pages from main, and a preview of each pull request in S3 for 14 days.
# Set the variables DOCS_PREVIEW_BUCKET and DOCS_PREVIEW_ROLE. Without the bucket, previews go to
# gh-pages: then grant the last two jobs `contents: write` in place of `id-token: write`.
name: Docs
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, closed]
  merge_group:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:
permissions: {}
concurrency:
  group: docs-${{ github.event_name == 'schedule' && 'sweep' || github.event.pull_request.number || github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  docs:
    if: github.event_name != 'schedule' && github.event.action != 'closed'
    permissions:
      contents: read
    uses: torchship/actions/.github/workflows/docs.yml@v1
    with:
      python-version: "3.11"
      torch-channel: nightly
      variant: cpu
      companions: fbgemm-gpu
      requirements-files: requirements.txt
      config-settings: --build-option=--python-tag=py311
      docs-requirements: torchmetrics==1.0.3
      docs-requirements-files: requirements.txt, docs/requirements.txt
      docs-imports: fbgemm_gpu, torchrec
      docs-command: make html

  site:
    needs: docs
    if: >-
      !cancelled() && needs.docs.result == 'success'
      && github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    permissions:
      contents: write
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1

  preview:
    needs: docs
    if: >-
      !cancelled() && github.event_name == 'pull_request'
      && (needs.docs.result == 'success' || github.event.action == 'closed')
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    with:
      bucket: ${{ vars.DOCS_PREVIEW_BUCKET }}
      aws-role: ${{ vars.DOCS_PREVIEW_ROLE }}
      retention-days: 14

  sweep:
    if: github.event_name == 'schedule'
    permissions:
      id-token: write
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    with:
      sweep: true
      bucket: ${{ vars.DOCS_PREVIEW_BUCKET }}
      aws-role: ${{ vars.DOCS_PREVIEW_ROLE }}

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: torchship/actions/keep-alive@v1
