# Each day, builds and tests the library with torch's newest nightly. If that fails, it finds the
# first bad nightly and keeps one issue open about it, until the library passes again.
name: Torch nightly
on:
  schedule:
    - cron: "43 14 * * *"
  workflow_dispatch:

# Two runs at once could each open an issue.
concurrency:
  group: ${{ github.workflow }}

permissions: {}

jobs:
  nightly:
    uses: torchship/actions/.github/workflows/watch-nightly.yml@v1
    permissions:
      contents: read
      issues: write

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: torchship/actions/keep-alive@v1
