# Release tags go to PyPI with attestations and without a secret. On PyPI, register this file and
# the environment pypi as the project's trusted publisher.
name: Wheels
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read

  # PyPI trusts only a job of this file, so this one cannot be a reusable workflow.
  publish:
    needs: wheels
    # A scheduled run builds a nightly. Remove the last test to publish those too.
    if: >-
      !cancelled() && needs.wheels.result == 'success'
      && needs.wheels.outputs.publish == 'true' && github.event_name != 'schedule'
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ needs.wheels.outputs.artifacts }}
          path: dist
      - uses: torchship/actions/publish-pypi@v1
        with:
          matrix: ${{ needs.wheels.outputs.matrix }}
          skip-existing: true
