# A tag's wheels and source distribution go to its GitHub Release. The docs, and an index that
# links to those files, share the branch gh-pages. In the repository's settings, set the source of
# Pages to GitHub Actions, and let the tags v* deploy to the environment github-pages.
name: Release
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

# An older push's docs must not be deployed last.
concurrency:
  group: release-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with:
      sdist: true

  publish:
    needs: wheels
    # A scheduled run builds a nightly. Remove the last test to publish those too.
    if: >-
      !cancelled() && needs.wheels.result == 'success'
      && needs.wheels.outputs.publish == 'true' && github.event_name != 'schedule'
    uses: torchship/actions/.github/workflows/publish.yml@v1
    permissions:
      contents: write
    with:
      release: true
      branch: gh-pages
      to: whl
      artifacts: ${{ needs.wheels.outputs.artifacts }}
      matrix: ${{ needs.wheels.outputs.matrix }}

  docs:
    uses: torchship/actions/.github/workflows/docs.yml@v1
    permissions:
      contents: read

  deploy:
    needs: docs
    if: >-
      !cancelled() && needs.docs.result == 'success'
      && github.event_name == 'push'
    uses: torchship/actions/.github/workflows/deploy-docs.yml@v1
    permissions:
      contents: write
    with:
      version: auto

  site:
    needs: [publish, deploy]
    if: >-
      !cancelled() && (needs.publish.result == 'success' || needs.deploy.result == 'success')
    uses: torchship/actions/.github/workflows/deploy-pages.yml@v1
    permissions:
      contents: read
      pages: write
      id-token: write
