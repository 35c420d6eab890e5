# Runs none of the library's code, and has the permissions that its caller grants:
# `contents: write` for a branch of the same repository, `id-token: write` for aws-role,
# and `pull-requests: write` for a preview's comment.
name: Deploy docs
on:
  workflow_call:
    inputs:
      artifact-name:
        description: The artifact of this run that holds the site.
        type: string
        default: docs
      environment:
        description: The GitHub environment whose rules guard the deploy.
        type: string
      runner:
        description: The runner's label.
        type: string
        default: ubuntu-latest
      timeout-minutes:
        description: How long the job may take.
        type: number
        default: 30
      aws-role:
        description: "The role to assume by OIDC. The caller must grant `id-token: write`."
        type: string
      aws-region:
        description: The bucket's region.
        type: string
        default: us-east-1
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      sweep:
        description: Deploy nothing, and remove expired previews.
        type: boolean
        default: false
      repository:
        description: '`owner/name`, or any git URL or path.'
        type: string
      branch:
        description: The branch that holds the site. It is made if needed.
        type: string
        default: gh-pages
      target-folder:
        description: Where on the branch or in the bucket the site goes. Versions and previews go
          inside it.
        type: string
      version:
        description: Deploy as this version, in a folder of that name. `auto` takes the tag or branch.
        type: string
      aliases:
        description: '`stable` and `latest` follow version order. Any other name becomes a copy of
          this version. `none` makes no alias.'
        type: string
      site-url:
        description: The public address of the branch's or the bucket's root.
        type: string
      clean-exclude:
        description: Globs of files and folders that `clean` must not delete.
        type: string
      single-commit:
        description: Replace the branch's history by one commit. Every file stays.
        type: boolean
        default: false
      site-size-limit:
        description: The largest branch, in MiB. `0` is no limit.
        type: string
      git-config-name:
        description: The commit's author.
        type: string
      git-config-email:
        description: The author's email address.
        type: string
      ssh-known-hosts:
        description: '`known_hosts` lines for an SSH server other than github.com.'
        type: string
      bucket:
        description: 'Deploy to S3 in place of a branch: `s3://bucket/prefix`. For previews, a bare
          bucket name gets the prefix `owner/name`.'
        type: string
      s3-endpoint-url:
        description: The address of an S3-compatible service, such as R2 or MinIO.
        type: string
      s3-acl:
        description: A canned ACL for new objects, such as `public-read`.
        type: string
      retention-days:
        description: How long a preview is kept. `0` keeps it until it is removed.
        type: number
        default: 14
      comment:
        description: Keep one comment on the pull request up to date.
        type: boolean
        default: true
      dry-run:
        description: Check everything and say what would change, but change nothing.
        type: boolean
        default: false
      allow-files:
        description: Globs of files to deploy though their kind holds secrets, such as `.env`.
        type: string
      waive:
        description: 'Deploy even if that removes the live site''s `index.html`. Choices: `front-page`.'
        type: string
      allow-plain-http:
        description: Hosts that may be sent a password or token over `http://`.
        type: string
      # generated: end
    secrets:
      token:
        description: A token that may push to `repository`, such as a bot's.
      ssh-key:
        description: A deploy key, in place of a token.
      aws-access-key-id:
        description: The bucket's key, in place of `aws-role`.
      aws-secret-access-key:
        description: Its secret.
    outputs:
      url:
        description: The address of what was deployed, when it is known.
        value: ${{ jobs.deploy.outputs.url }}
      deployment-status:
        description: "`success`, or `skipped` when nothing was sent."
        value: ${{ jobs.deploy.outputs.deployment-status }}

jobs:
  deploy:
    name: deploy docs
    # A merge queue's commit may never reach the branch.
    if: github.event_name != 'merge_group'
    runs-on: ${{ inputs.runner }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    environment:
      name: ${{ inputs.environment }}
      url: ${{ steps.deploy.outputs.url }}
    outputs:
      url: ${{ steps.deploy.outputs.url }}
      deployment-status: ${{ steps.deploy.outputs.deployment-status }}
    env:
      READ_ONLY: ${{ startsWith(github.event_name, 'pull_request') && (github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]') }}
      HAS_SITE: ${{ !inputs.sweep && !(startsWith(github.event_name, 'pull_request') && github.event.action == 'closed') }}
    steps:
      - name: Download the site
        if: env.HAS_SITE == 'true' && env.READ_ONLY != 'true'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.artifact-name }}
          path: ${{ runner.temp }}/torchship-site
      - if: inputs.bucket != '' && inputs.aws-role != '' && env.READ_ONLY != 'true'
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ inputs.aws-role }}
          aws-region: ${{ inputs.aws-region }}
      - id: deploy
        name: Deploy
        uses: $/actions/deploy-docs
        with:
          # A runner's workspace may hold an earlier job's checkout, with its config.
          working-directory: ${{ runner.temp }}
          folder: ${{ env.HAS_SITE == 'true' && 'torchship-site' || '' }}
          preview: ${{ github.event.pull_request.number }}
          token: ${{ secrets.token }}
          ssh-key: ${{ secrets.ssh-key }}
          s3-region: ${{ inputs.aws-region }}
          s3-access-key: ${{ inputs.aws-role == '' && secrets.aws-access-key-id || '' }}
          s3-secret-key: ${{ inputs.aws-role == '' && secrets.aws-secret-access-key || '' }}
          # generated: begin deploy
          sweep: ${{ inputs.sweep }}
          repository: ${{ inputs.repository }}
          branch: ${{ inputs.branch }}
          target-folder: ${{ inputs.target-folder }}
          version: ${{ inputs.version }}
          aliases: ${{ inputs.aliases }}
          site-url: ${{ inputs.site-url }}
          clean-exclude: ${{ inputs.clean-exclude }}
          single-commit: ${{ inputs.single-commit }}
          site-size-limit: ${{ inputs.site-size-limit }}
          git-config-name: ${{ inputs.git-config-name }}
          git-config-email: ${{ inputs.git-config-email }}
          ssh-known-hosts: ${{ inputs.ssh-known-hosts }}
          bucket: ${{ inputs.bucket }}
          s3-endpoint-url: ${{ inputs.s3-endpoint-url }}
          s3-acl: ${{ inputs.s3-acl }}
          retention-days: ${{ inputs.retention-days }}
          comment: ${{ inputs.comment }}
          dry-run: ${{ inputs.dry-run }}
          allow-files: ${{ inputs.allow-files }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end
