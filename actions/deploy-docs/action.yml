# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship deploy-docs
description: Deploy a site, a version of it or a preview to a git branch or S3.
inputs:
  folder:
    description: The built site. Needed except with `remove` or `sweep`.
  target-folder:
    description: 'Where on the branch or in the bucket the site goes. Versions and previews go inside
      it. Default: the root.'
  clean:
    description: 'Delete files in the site''s folder that are no longer part of the site. Default: `true`.'
  clean-exclude:
    description: Globs of files and folders that `clean` must not delete.
  allow-files:
    description: Globs of files to deploy though their kind holds secrets, such as `.env`.
  site-url:
    description: 'The public address of the branch''s or the bucket''s root. Default: the last one given,
      else that of `CNAME`, GitHub Pages or the bucket.'
  remove:
    description: 'Remove the preview, the version or else the target folder. Default: `false`.'
  sweep:
    description: 'Remove expired previews. Default: `false`.'
  dry-run:
    description: 'Check everything and say what would change, but change nothing. Default: `false`.'
  waive:
    description: 'Deploy even if that removes the live site''s `index.html`. Choices: `front-page`.'
  force:
    description: 'Has no effect: no deploy overwrites another. Accepted for workflows that pass it. Default:
      `false`.'
  version:
    description: Deploy as this version, in a folder of that name. `auto` takes the tag or branch.
  aliases:
    description: '`stable` and `latest` follow version order. Any other name becomes a copy of this version.
      `none` makes no alias. Default: `stable`, `latest`.'
  versions-file:
    description: 'The version list, inside `target-folder`. Default: `versions.json`.'
  redirect:
    description: 'Write an `index.html` that redirects to `stable`, else `latest`, else the first version.
      Default: unless another page is there.'
  preview:
    description: Deploy as the preview of this pull request. When the event is its closing, remove the
      preview.
  preview-folder:
    description: 'The folder of previews on a branch, inside `target-folder`. Default: `pr-preview`.'
  retention-days:
    description: 'How long a preview is kept. `0` keeps it until it is removed. Default: `14`.'
  comment:
    description: 'Keep one comment on the pull request up to date. Default: `true`.'
  allow-forks:
    description: 'Deploy for a pull request from a fork too. Its pages then run on your domain. Default:
      `false`.'
  repository:
    description: '`owner/name`, or any git URL or path. Default: the workflow''s repository, else the
      checkout''s `origin`.'
  repository-name:
    description: Another name for `repository`.
  branch:
    description: 'The branch that holds the site. It is made if needed. Default: `gh-pages`.'
  token:
    description: 'A token that may push, such as a bot''s. Default: `github-token`.'
  github-token:
    description: The job's token. It writes the pull request's comment, and goes to no other server than
      the workflow's own.
    default: ${{ github.token }}
  ssh-key:
    description: A private key to push with, or `true` for the machine's own SSH set-up.
  ssh-known-hosts:
    description: '`known_hosts` lines for an SSH server other than github.com.'
  single-commit:
    description: 'Replace the branch''s history by one commit. Every file stays. Default: `false`.'
  commit-message:
    description: 'The commit''s message. Default: what was deployed, from which commit.'
  git-config-name:
    description: 'The commit''s author. Default: git''s own setting, else GitHub Actions'' bot.'
  git-config-email:
    description: The author's email address.
  tag:
    description: A git tag to put on the deployed commit.
  attempt-limit:
    description: 'How often to try the push again when another deploy pushed first. Default: `50`.'
  file-size-limit:
    description: 'The largest file on a branch, in MiB. `0` is no limit. Default: `100`.'
  site-size-limit:
    description: 'The largest branch, in MiB. `0` is no limit. Default: `1024`.'
  bucket:
    description: 'Deploy to S3 in place of a branch: `s3://bucket/prefix`. For previews, a bare bucket
      name gets the prefix `owner/name`.'
  s3-endpoint-url:
    description: 'The address of an S3-compatible service, such as R2 or MinIO. Default: AWS.'
  s3-region:
    description: 'The bucket''s region. Default: the AWS profile''s.'
  s3-acl:
    description: A canned ACL for new objects, such as `public-read`.
  s3-access-key:
    description: 'The ID of an access key. Default: what the AWS tools find.'
  s3-secret-key:
    description: That key's secret.
  config:
    description: 'The config file. Default: `torchship.toml` or `pyproject.toml` in the project.'
  cache-dir:
    description: 'Where downloads, environments and compiler output are kept. Default: `~/.cache/torchship`.'
  offline:
    description: 'Use only the cache and local files. Default: `false`.'
  verbose:
    description: 'Print the output of every tool, as in GitHub Actions. Default: `false`.'
  allow-plain-http:
    description: Hosts that may be sent a password or token over `http://`.
  settings:
    description: Any config, as the text of a `torchship.toml`. It overrides the file, key by key.
  working-directory:
    description: The folder to run in.
    default: .
outputs:
  deployment-status:
    description: '`success`, `failed`, or `skipped` when nothing was sent.'
    value: ${{ steps.torchship.outputs.deployment-status }}
  url:
    description: The address of what was deployed, when it is known.
    value: ${{ steps.torchship.outputs.url }}
  target-folder:
    description: Its folder on the branch or in the bucket.
    value: ${{ steps.torchship.outputs.target-folder }}
  commit:
    description: The branch's commit afterwards.
    value: ${{ steps.torchship.outputs.commit }}
  changed-pages:
    description: For a preview, the pages that differ from the site's, as JSON.
    value: ${{ steps.torchship.outputs.changed-pages }}
  removed:
    description: The folders that were removed, as JSON.
    value: ${{ steps.torchship.outputs.removed }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_FOLDER: ${{ inputs.folder }}
      TORCHSHIP_INPUT_TARGET_FOLDER: ${{ inputs.target-folder }}
      TORCHSHIP_INPUT_CLEAN: ${{ inputs.clean }}
      TORCHSHIP_INPUT_CLEAN_EXCLUDE: ${{ inputs.clean-exclude }}
      TORCHSHIP_INPUT_ALLOW_FILES: ${{ inputs.allow-files }}
      TORCHSHIP_INPUT_SITE_URL: ${{ inputs.site-url }}
      TORCHSHIP_INPUT_REMOVE: ${{ inputs.remove }}
      TORCHSHIP_INPUT_SWEEP: ${{ inputs.sweep }}
      TORCHSHIP_INPUT_DRY_RUN: ${{ inputs.dry-run }}
      TORCHSHIP_INPUT_WAIVE: ${{ inputs.waive }}
      TORCHSHIP_INPUT_FORCE: ${{ inputs.force }}
      TORCHSHIP_INPUT_VERSION: ${{ inputs.version }}
      TORCHSHIP_INPUT_ALIASES: ${{ inputs.aliases }}
      TORCHSHIP_INPUT_VERSIONS_FILE: ${{ inputs.versions-file }}
      TORCHSHIP_INPUT_REDIRECT: ${{ inputs.redirect }}
      TORCHSHIP_INPUT_PREVIEW: ${{ inputs.preview }}
      TORCHSHIP_INPUT_PREVIEW_FOLDER: ${{ inputs.preview-folder }}
      TORCHSHIP_INPUT_RETENTION_DAYS: ${{ inputs.retention-days }}
      TORCHSHIP_INPUT_COMMENT: ${{ inputs.comment }}
      TORCHSHIP_INPUT_ALLOW_FORKS: ${{ inputs.allow-forks }}
      TORCHSHIP_INPUT_REPOSITORY: ${{ inputs.repository }}
      TORCHSHIP_INPUT_REPOSITORY_NAME: ${{ inputs.repository-name }}
      TORCHSHIP_INPUT_BRANCH: ${{ inputs.branch }}
      TORCHSHIP_INPUT_TOKEN: ${{ inputs.token }}
      TORCHSHIP_INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      TORCHSHIP_INPUT_SSH_KEY: ${{ inputs.ssh-key }}
      TORCHSHIP_INPUT_SSH_KNOWN_HOSTS: ${{ inputs.ssh-known-hosts }}
      TORCHSHIP_INPUT_SINGLE_COMMIT: ${{ inputs.single-commit }}
      TORCHSHIP_INPUT_COMMIT_MESSAGE: ${{ inputs.commit-message }}
      TORCHSHIP_INPUT_GIT_CONFIG_NAME: ${{ inputs.git-config-name }}
      TORCHSHIP_INPUT_GIT_CONFIG_EMAIL: ${{ inputs.git-config-email }}
      TORCHSHIP_INPUT_TAG: ${{ inputs.tag }}
      TORCHSHIP_INPUT_ATTEMPT_LIMIT: ${{ inputs.attempt-limit }}
      TORCHSHIP_INPUT_FILE_SIZE_LIMIT: ${{ inputs.file-size-limit }}
      TORCHSHIP_INPUT_SITE_SIZE_LIMIT: ${{ inputs.site-size-limit }}
      TORCHSHIP_INPUT_BUCKET: ${{ inputs.bucket }}
      TORCHSHIP_INPUT_S3_ENDPOINT_URL: ${{ inputs.s3-endpoint-url }}
      TORCHSHIP_INPUT_S3_REGION: ${{ inputs.s3-region }}
      TORCHSHIP_INPUT_S3_ACL: ${{ inputs.s3-acl }}
      TORCHSHIP_INPUT_S3_ACCESS_KEY: ${{ inputs.s3-access-key }}
      TORCHSHIP_INPUT_S3_SECRET_KEY: ${{ inputs.s3-secret-key }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
    run: exec sh "$GITHUB_ACTION_PATH/../../scripts/run" deploy-docs
