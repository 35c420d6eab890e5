# For a repository whose Pages source is GitHub Actions. It serves all that the branch holds,
# docs and index alike, and runs none of it.
name: Deploy Pages
on:
  workflow_call:
    inputs:
      branch:
        description: The branch that deploy-docs and publish-index write to.
        type: string
        default: gh-pages
      environment:
        description: The GitHub environment that guards the deploy.
        type: string
        default: github-pages
      runner:
        description: The runner's label.
        type: string
        default: ubuntu-latest
      timeout-minutes:
        description: How long the job may take.
        type: number
        default: 30
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      wait:
        description: How many seconds Pages may take to serve the site.
        type: number
        default: 600
      allow-files:
        description: Globs of files to deploy though their kind holds secrets, such as `.env`.
        type: string
      # generated: end
    outputs:
      url:
        description: The site's address.
        value: ${{ jobs.pages.outputs.url }}

permissions: {}

jobs:
  pages:
    name: deploy pages
    if: ${{ !startsWith(github.event_name, 'pull_request') && github.event_name != 'merge_group' }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    permissions:
      contents: read
      pages: write
      id-token: write
    # One at a time, and each takes the branch as it is then, so the newest is served last.
    concurrency:
      group: torchship-pages
      cancel-in-progress: false
    environment:
      name: ${{ inputs.environment }}
      url: ${{ steps.deploy.outputs.url }}
    outputs:
      url: ${{ steps.deploy.outputs.url }}
    steps:
      - id: site
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ inputs.branch }}
          path: site
          persist-credentials: false
      - id: artifact
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: github-pages-${{ github.run_attempt }}
          path: site
          include-hidden-files: true
      # actions/deploy-pages names a deployment after the run's commit. A tag or a schedule would
      # then be taken for the push of the same commit, and the old site would stay.
      - id: deploy
        name: Deploy
        uses: $/actions/deploy-pages
        with:
          working-directory: ${{ runner.temp }}
          artifact-id: ${{ steps.artifact.outputs.artifact_id }}
          commit: ${{ steps.site.outputs.commit }}
          folder: ${{ github.workspace }}/site
          # generated: begin deploy
          wait: ${{ inputs.wait }}
          allow-files: ${{ inputs.allow-files }}
          # generated: end
