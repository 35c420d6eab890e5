# Each day, adds to the latest release the wheels that its index lacks, such as those for a new
# torch or CUDA. With nothing missing, it builds nothing. A manual run publishes too.
# It publishes where github-only.yml does: to the tag's GitHub Release, and the index on gh-pages.
name: Wheels for a new torch
on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

# Two runs at once would build the same wheels.
concurrency:
  group: ${{ github.workflow }}

permissions: {}

jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with:
      release: latest
      missing-from: ${{ vars.WHEEL_INDEX_URL || 'WHEEL_INDEX_URL is not set' }} # https://OWNER.github.io/REPOSITORY/whl
      # These outrank the config, which is that of the tag and knows no later torch.
      torch-version: latest
      local-label: torch
      settings: |
        live-variants = ["cpu", "cuda"]
      publish: true

  publish:
    needs: wheels
    if: >-
      !cancelled() && needs.wheels.result == 'success'
      && needs.wheels.outputs.publish == 'true'
    uses: torchship/actions/.github/workflows/publish.yml@v1
    permissions:
      contents: write
    with:
      release: true
      branch: gh-pages
      to: whl
      artifacts: ${{ needs.wheels.outputs.artifacts }}
      matrix: ${{ needs.wheels.outputs.matrix }}

  # Delete this job if Pages serves the branch itself, and its source is not GitHub Actions.
  site:
    needs: publish
    if: >-
      !cancelled() && needs.publish.result == 'success'
      && needs.publish.outputs.published == 'true'
    uses: torchship/actions/.github/workflows/deploy-pages.yml@v1
    permissions:
      contents: read
      pages: write
      id-token: write

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: torchship/actions/keep-alive@v1
