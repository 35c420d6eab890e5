# Proposes newer Python locks, action pins and tables of torch in one pull request.
name: Refresh pins and locks
on:
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

concurrency: refresh

permissions:
  contents: read

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    outputs:
      changed: ${{ steps.refresh.outputs.changed }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: refresh
        run: |
          mkdir "$RUNNER_TEMP/proposal"
          scripts/dev python -m maintenance.pins > "$RUNNER_TEMP/proposal/notes"
          scripts/dev python -m maintenance.torch_tables >> "$RUNNER_TEMP/proposal/notes"
          scripts/dev python -m maintenance.lock --upgrade
          git diff > "$RUNNER_TEMP/proposal/patch"
          git diff --quiet || echo changed=true >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: proposal
          path: ${{ runner.temp }}/proposal

  propose:
    needs: refresh
    if: needs.refresh.outputs.changed == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: refresh
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: proposal
          path: ${{ runner.temp }}/proposal
      - name: Open or update the pull request
        env:
          # The job's own token may not change workflows, and its pull requests start no CI.
          GH_TOKEN: ${{ secrets.REFRESH_TOKEN }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch --create refresh
          git apply --index "$RUNNER_TEMP/proposal/patch"
          git commit --message "Refresh pins and locks"
          gh auth setup-git
          git push --force origin refresh
          if [ -z "$(gh pr list --head refresh)" ]; then
            gh pr create --head refresh --title "Refresh pins and locks" \
              --body-file "$RUNNER_TEMP/proposal/notes"
          fi

  # GitHub would turn the schedule off after 60 days without a commit.
  keep-alive:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - uses: $/actions/keep-alive
