name: Publish

# No `permissions` anywhere: the job inherits the caller's, so a caller grants only what its own
# target needs. Nothing here checks out or runs the library's code.
on:
  workflow_call:
    inputs:
      to:
        description: The per-variant index to add the wheels to, `s3://BUCKET/FOLDER` or an absolute path on the runner.
        type: string
        default: ""
      pypi:
        description: Upload to PyPI, or to `repository-url`, with the secret `pypi-token`.
        type: boolean
        default: false
      artifacts:
        description: The pattern of the artifacts that hold the files.
        type: string
        default: wheel-*
      matrix:
        description: >-
          The planned rows. Only the wheels of rows marked for publishing are sent, and nothing is
          if one of those is missing.
        type: string
        default: ""
      when:
        description: >-
          `auto` publishes on a schedule, for a release, on a push of a `v*` tag or of the branch
          `nightly`, and by hand from those or the default branch. `always` publishes on any event
          but a pull request's or a merge queue's. `never` publishes nothing.
        type: string
        default: auto
      dry-run:
        description: Run every check, and send nothing.
        type: boolean
        default: false
      environment:
        description: The GitHub environment whose rules guard the job.
        type: string
        default: ""
      runner:
        description: The runner's label.
        type: string
        default: ubuntu-latest
      timeout-minutes:
        description: How long the job may take.
        type: number
        default: 60
      channel:
        description: The part of the index, `nightly`, `test` or `release`. By default each wheel tells.
        type: string
        default: ""
      keep-nightlies:
        description: How many nightly versions each variant of the index keeps; 0 keeps all.
        type: number
        default: 60
      base-url:
        description: Where the index is served, for the addresses that are printed.
        type: string
        default: ""
      directory-keys:
        description: Store each page as `FOLDER/` too, for hosts that do not serve `index.html` for it.
        type: boolean
        default: false
      aws-role:
        description: "The role to assume by OIDC. The caller must grant `id-token: write`."
        type: string
        default: ""
      aws-region:
        description: The bucket's region.
        type: string
        default: us-east-1
      s3-endpoint-url:
        description: The address of an S3-compatible service other than AWS.
        type: string
        default: ""
      s3-acl:
        description: A canned ACL for new objects, such as `public-read`.
        type: string
        default: ""
      repository-url:
        description: The address that takes uploads, or `pypi` or `testpypi`.
        type: string
        default: ""
      index-url:
        description: That server's simple index, if it cannot be found from `repository-url`.
        type: string
        default: ""
      user:
        description: The user name that goes with `pypi-token`.
        type: string
        default: __token__
      skip-existing:
        description: Succeed even if the server already has every file, with the same bytes.
        type: boolean
        default: true
      remove-local-label:
        description: Upload copies whose version has no `+cu130`, as PyPI demands.
        type: boolean
        default: false
      variant:
        description: Upload only these variants to PyPI. The per-variant index gets all.
        type: string
        default: ""
      torch-version:
        description: Upload only the wheels for these torch minors to PyPI.
        type: string
        default: ""
      max-file-size:
        description: The server's limit for one file, in MiB, if it is not PyPI's usual one.
        type: string
        default: ""
    secrets:
      pypi-token:
        description: The API token or password for `pypi`.
        required: false
      aws-access-key-id:
        description: The bucket's key, in place of `aws-role`.
        required: false
      aws-secret-access-key:
        description: Its secret.
        required: false
    outputs:
      published:
        description: "`true` once every target has every file; otherwise empty."
        value: ${{ jobs.publish.outputs.published }}
      index-urls:
        description: The addresses of the per-variant index that hold these wheels, as JSON.
        value: ${{ jobs.publish.outputs.index-urls }}

jobs:
  publish:
    # An unknown `when` starts the job, whose first step then says what is wrong.
    if: >-
      inputs.when != 'never'
      && !startsWith(github.event_name, 'pull_request')
      && github.event_name != 'merge_group'
      && (
        inputs.when != 'auto'
        || github.event_name == 'schedule'
        || github.event_name == 'release'
        || (
          (github.event_name == 'push' || github.event_name == 'workflow_dispatch')
          && (startsWith(github.ref, 'refs/tags/v') || github.ref == 'refs/heads/nightly')
        )
        || (
          github.event_name == 'workflow_dispatch'
          && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
        )
      )
    runs-on: ${{ inputs.runner }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    environment: ${{ inputs.environment }}
    outputs:
      published: ${{ steps.done.outputs.published }}
      index-urls: ${{ steps.index.outputs.index-urls }}
    steps:
      - name: Check the inputs
        shell: sh
        env:
          WHEN: ${{ inputs.when }}
          TO: ${{ inputs.to }}
          HAS_TARGET: ${{ inputs.pypi || inputs.to != '' }}
          LACKS_TOKEN: ${{ inputs.pypi && !inputs.dry-run && secrets.pypi-token == '' }}
        run: |
          fail() { echo "::error::$1"; exit 2; }
          [ "$WHEN" = auto ] || [ "$WHEN" = always ] || fail "when must be auto, always or never."
          [ "$HAS_TARGET" = true ] || fail "There is no target. Set 'pypi: true', 'to', or both. A variable that is not set arrives empty."
          case $TO in
            "" | *:* | /* | \~/*) ;;
            *) fail "A relative folder is deleted with the job. Give 'to' s3://BUCKET/FOLDER or an absolute path." ;;
          esac
          [ "$LACKS_TOKEN" != true ] || fail "The secret pypi-token is empty. Pass it under 'secrets'. Trusted publishing cannot work from another repository's reusable workflow: for that, use the publish-pypi action in a job of your own."

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.artifacts }}
          path: ${{ runner.temp }}/torchship-publish

      - name: Check the files for PyPI before the index changes
        if: inputs.pypi && inputs.to != '' && !inputs.dry-run
        uses: $/actions/publish-pypi
        with:
          dry-run: true
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          matrix: ${{ inputs.matrix }}
          variant: ${{ inputs.variant }}
          torch-version: ${{ inputs.torch-version }}
          repository-url: ${{ inputs.repository-url }}
          index-url: ${{ inputs.index-url }}
          user: ${{ inputs.user }}
          token: ${{ secrets.pypi-token }}
          skip-existing: ${{ inputs.skip-existing }}
          remove-local-label: ${{ inputs.remove-local-label }}
          max-file-size: ${{ inputs.max-file-size }}

      - if: inputs.to != '' && inputs.aws-role != ''
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ inputs.aws-role }}
          aws-region: ${{ inputs.aws-region }}

      - id: index
        name: Add the wheels to the index
        if: inputs.to != ''
        uses: $/actions/publish-index
        env:
          AWS_ACCESS_KEY_ID: ${{ inputs.aws-role == '' && secrets.aws-access-key-id || env.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ inputs.aws-role == '' && secrets.aws-secret-access-key || env.AWS_SECRET_ACCESS_KEY }}
        with:
          dry-run: ${{ inputs.dry-run }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          matrix: ${{ inputs.matrix }}
          to: ${{ inputs.to }}
          channel: ${{ inputs.channel }}
          keep-nightlies: ${{ inputs.keep-nightlies }}
          base-url: ${{ inputs.base-url }}
          directory-keys: ${{ inputs.directory-keys }}
          s3-region: ${{ inputs.aws-region }}
          s3-endpoint-url: ${{ inputs.s3-endpoint-url }}
          s3-acl: ${{ inputs.s3-acl }}

      - name: Upload to PyPI
        if: inputs.pypi
        uses: $/actions/publish-pypi
        with:
          dry-run: ${{ inputs.dry-run }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          matrix: ${{ inputs.matrix }}
          variant: ${{ inputs.variant }}
          torch-version: ${{ inputs.torch-version }}
          repository-url: ${{ inputs.repository-url }}
          index-url: ${{ inputs.index-url }}
          user: ${{ inputs.user }}
          token: ${{ secrets.pypi-token }}
          skip-existing: ${{ inputs.skip-existing }}
          remove-local-label: ${{ inputs.remove-local-label }}
          max-file-size: ${{ inputs.max-file-size }}

      - id: done
        if: ${{ !inputs.dry-run }}
        shell: sh
        run: echo "published=true" >>"$GITHUB_OUTPUT"
