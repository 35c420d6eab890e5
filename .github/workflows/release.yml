# Releases the version in scripts/torchship/__init__.py, and moves its major tag.
name: Release
on:
  workflow_dispatch:

concurrency: release

permissions: {}

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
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
      - run: scripts/test -m slow
        env:
          TORCHSHIP_PYTHON: ${{ runner.temp }}/python/bin/python
          TMPDIR: ${{ runner.temp }}

  release:
    needs: checks
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: release
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Tag the release tree
        env:
          PYTHONPATH: scripts
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          python3 -m maintenance.release_tree --tag > "$RUNNER_TEMP/refspecs"
      - name: Push the tags and announce the release
        env:
          # The job's own token may not push a tag whose workflows no branch has.
          GH_TOKEN: ${{ secrets.RELEASE_TOKEN }}
        run: |
          mapfile -t refspecs < "$RUNNER_TEMP/refspecs"
          gh auth setup-git
          git push --atomic origin "${refspecs[@]}"
          gh release create "${refspecs[0]#refs/tags/}" --verify-tag --generate-notes
