name: Publish

# The job `publish` inherits the caller's permissions, so a caller grants only what its own target
# needs. Nothing here checks out or runs the library's code.
on:
  workflow_call:
    inputs:
      pypi:
        description: Upload to PyPI, or to `repository-url`, with the secret `pypi-token`.
        type: boolean
        default: false
      pypi-sdist:
        description: Upload only the source distribution there, and leave the wheels to the other targets.
        type: boolean
        default: false
      release:
        description: >-
          Attach the files to the tag's GitHub Release. The index then links to them, and stores
          none. The caller must grant `contents: write`.
        type: boolean
        default: false
      provenance:
        description: >-
          Attest the build provenance of the release's files. The caller must grant
          `id-token: write` and `attestations: write`.
        type: boolean
        default: false
      release-repository:
        description: The repository that gets the release, as `owner/name`, if it is not this one.
        type: string
        default: ""
      artifacts:
        description: The pattern of the artifacts that hold the files.
        type: string
        default: wheel-*
      when:
        description: >-
          `auto` publishes if the plan in `matrix` says so. With no such plan, it publishes on a
          schedule, for a release, on a push of a `v*` tag or of the branch `nightly`, and by hand
          from those or the default branch; it fails on another tag with a dot in its name. `always` publishes on any event but a pull request's or
          a merge queue's. `never` publishes nothing.
        type: string
        default: auto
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
      aws-role:
        description: "The role to assume by OIDC. The caller must grant `id-token: write`."
        type: string
        default: ""
      aws-region:
        description: The bucket's region.
        type: string
        default: us-east-1
      dry-run:
        description: Run every check, and send nothing.
        type: boolean
        default: false
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      matrix:
        description: The planned rows, as generate-matrix gives them. Only the wheels of rows marked
          for publishing are sent, and nothing is if one of those is missing.
        type: string
        default: ''
      variant:
        description: Upload only these variants to PyPI. The per-variant index gets all.
        type: string
        default: ''
      torch-version:
        description: Upload only the wheels for these torch minors to PyPI.
        type: string
        default: ''
      repository-url:
        description: The address that takes uploads, or `pypi` or `testpypi`.
        type: string
        default: ''
      index-url:
        description: The same server's simple index, which shows what it already holds.
        type: string
        default: ''
      user:
        description: The user name that goes with `pypi-token`.
        type: string
        default: __token__
      skip-existing:
        description: Succeed even if the index already has every file, with the same bytes.
        type: boolean
        default: true
      remove-local-label:
        description: Send copies whose version has no `+cu130`, as PyPI demands.
        type: boolean
        default: false
      max-file-size:
        description: The index's limit for one file, in MiB. `0` is no limit.
        type: string
        default: ''
      waive:
        description: 'Names of findings to accept: the audit''s, or `mixed-versions` to send several
          versions of one project. Each waiver is printed. Choices: `abi3`, `against-torch`, `any-python`,
          `binary`, `build-record`, `cuda-major`, `cxx-runtime`, `device-code`, `exec-stack`, `forbidden-symbols`,
          `gil`, `instruction-set`, `lfs-pointer`, `libraries`, `macos-version`, `manylinux`, `metadata`,
          `missing-extension`, `missing-files`, `name`, `openmp`, `platform`, `pure`, `purelib`, `python-library`,
          `record`, `rpath`, `signature`, `soname-copies`, `stable-abi`, `stray-package`, `symbols`,
          `symlink`, `tags`, `torch`, `variant`, `mixed-versions`.'
        type: string
      allow-plain-http:
        description: Hosts that may be sent a password or token over `http://`.
        type: string
      to:
        description: 'The per-variant index to add the wheels to: `s3://BUCKET/FOLDER`, a folder of
          `branch`, or an absolute path on the runner.'
        type: string
        default: ''
      channel:
        description: 'The part of the index that gets the wheels. Choices: `release`, `test`, `nightly`.'
        type: string
        default: ''
      keep-nightlies:
        description: How many nightly versions of a project each variant keeps; 0 keeps all.
        type: number
        default: 60
      base-url:
        description: Where the index is served, for the addresses that are printed.
        type: string
        default: ''
      directory-keys:
        description: In a bucket, store each page as `FOLDER/` too. Use this for hosts that do not
          serve `FOLDER/index.html` at that address, such as R2 and S3's plain endpoint.
        type: boolean
        default: false
      s3-endpoint-url:
        description: The address of an S3-compatible service, such as R2 or MinIO.
        type: string
        default: ''
      s3-acl:
        description: A canned ACL for new objects, such as `public-read`.
        type: string
        default: ''
      layout:
        description: 'More pages that list the files, as templates: folders that end in `{project}/`,
          or `.html` pages for pip''s `-f`. The index remembers them.'
        type: string
        default: ''
      take-over:
        description: Add to the pages that another tool wrote there, and keep all that they have.
          The index remembers it.
        type: boolean
        default: false
      branch:
        description: 'Keep the index on this git branch, such as `gh-pages`. The caller must grant
          `contents: write`.'
        type: string
        default: ''
      repository:
        description: The repository of that branch, if it is not this one.
        type: string
        default: ''
      ssh-known-hosts:
        description: '`known_hosts` lines for an SSH server other than github.com.'
        type: string
        default: ''
      tag:
        description: The release's tag, if it is not the one that names the packages' version.
        type: string
        default: ''
      create-tag:
        description: If the repository lacks `tag`, make it on the default branch.
        type: boolean
        default: false
      # generated: end
    secrets:
      pypi-token:
        description: The API token or password for `pypi`.
        required: false
      release-token:
        description: A token that may write the contents of `release-repository`.
        required: false
      token:
        description: A token that may push to `repository`, such as a bot's.
        required: false
      ssh-key:
        description: A deploy key, in place of that token.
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
      release-url:
        description: The page of the GitHub Release.
        value: ${{ jobs.publish.outputs.release-url }}

jobs:
  # Apart from `publish`, so that a run with nothing to publish asks for no approval and no secret.
  decide:
    if: ${{ !startsWith(github.event_name, 'pull_request') && github.event_name != 'merge_group' }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      publish: ${{ steps.decide.outputs.publish }}
    steps:
      - id: decide
        uses: $/actions/decide-publishing
        with:
          when: ${{ inputs.when }}
          matrix: ${{ inputs.matrix }}

  publish:
    needs: decide
    if: needs.decide.outputs.publish == 'true'
    runs-on: ${{ inputs.runner }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    environment: ${{ inputs.environment }}
    outputs:
      published: ${{ steps.done.outputs.published }}
      index-urls: ${{ steps.index.outputs.index-urls }}
      release-url: ${{ steps.release.outputs.url }}
    env:
      TO_PYPI: ${{ inputs.pypi || inputs.pypi-sdist }}
    steps:
      - name: Check the inputs
        shell: sh
        env:
          TO: ${{ inputs.to }}
          HAS_TARGET: ${{ inputs.pypi || inputs.pypi-sdist || inputs.release || inputs.to != '' }}
          ON_BRANCH: ${{ inputs.branch != '' || inputs.repository != '' }}
          LACKS_RELEASE: ${{ !inputs.release && (inputs.provenance || inputs.tag != '' || inputs.create-tag) }}
          LACKS_TOKEN: ${{ (inputs.pypi || inputs.pypi-sdist) && !inputs.dry-run && secrets.pypi-token == '' }}
        run: |
          fail() { echo "::error::$1"; exit 2; }
          [ "$HAS_TARGET" = true ] || fail "There is no target. Set 'pypi', 'pypi-sdist', 'release' or 'to'. A variable that is not set arrives empty."
          [ "$LACKS_RELEASE" != true ] || fail "'provenance', 'tag' and 'create-tag' need 'release: true'."
          [ "$ON_BRANCH" != true ] || [ -n "$TO" ] || fail "The index has no folder on its branch. Set 'to', such as whl."
          [ "$ON_BRANCH" = true ] || case $TO in
            "" | *:* | /* | \~/*) ;;
            *) fail "A relative folder is deleted with the job. Give 'to' s3://BUCKET/FOLDER or an absolute path, or set 'branch'." ;;
          esac
          [ "$LACKS_TOKEN" != true ] || fail "The secret pypi-token is empty. Pass it under 'secrets'. Trusted publishing cannot work from another repository's reusable workflow: for that, use the publish-pypi action in a job of your own."

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.artifacts }}
          path: ${{ runner.temp }}/torchship-publish

      - name: Check the files for PyPI before another target changes
        if: env.TO_PYPI == 'true' && (inputs.to != '' || inputs.release) && !inputs.dry-run
        uses: $/actions/publish-pypi
        with:
          dry-run: true
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          only: ${{ inputs.pypi-sdist && 'sdist' || '' }}
          token: ${{ secrets.pypi-token }}
          # generated: begin pypi
          matrix: ${{ inputs.matrix }}
          variant: ${{ inputs.variant }}
          torch-version: ${{ inputs.torch-version }}
          repository-url: ${{ inputs.repository-url }}
          index-url: ${{ inputs.index-url }}
          user: ${{ inputs.user }}
          skip-existing: ${{ inputs.skip-existing }}
          remove-local-label: ${{ inputs.remove-local-label }}
          max-file-size: ${{ inputs.max-file-size }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - if: inputs.to != '' && inputs.aws-role != ''
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ inputs.aws-role }}
          aws-region: ${{ inputs.aws-region }}

      - id: index-check
        name: Check the index before the release changes
        if: inputs.release && inputs.to != '' && !inputs.dry-run
        uses: $/actions/publish-index
        with:
          dry-run: true
          release: ${{ inputs.tag || 'auto' }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          release-repository: ${{ inputs.release-repository }}
          token: ${{ secrets.token }}
          ssh-key: ${{ secrets.ssh-key }}
          s3-region: ${{ inputs.aws-region }}
          s3-access-key: ${{ inputs.aws-role == '' && secrets.aws-access-key-id || '' }}
          s3-secret-key: ${{ inputs.aws-role == '' && secrets.aws-secret-access-key || '' }}
          # generated: begin index
          to: ${{ inputs.to }}
          matrix: ${{ inputs.matrix }}
          channel: ${{ inputs.channel }}
          keep-nightlies: ${{ inputs.keep-nightlies }}
          base-url: ${{ inputs.base-url }}
          directory-keys: ${{ inputs.directory-keys }}
          s3-endpoint-url: ${{ inputs.s3-endpoint-url }}
          s3-acl: ${{ inputs.s3-acl }}
          layout: ${{ inputs.layout }}
          take-over: ${{ inputs.take-over }}
          branch: ${{ inputs.branch }}
          repository: ${{ inputs.repository }}
          ssh-known-hosts: ${{ inputs.ssh-known-hosts }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - name: Check the files for the release, and list them
        if: inputs.provenance && !inputs.dry-run
        uses: $/actions/publish-release
        with:
          dry-run: true
          checksums-file: ${{ runner.temp }}/torchship-checksums
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          repository: ${{ inputs.release-repository }}
          github-token: ${{ secrets.release-token || github.token }}
          # generated: begin release
          matrix: ${{ inputs.matrix }}
          channel: ${{ inputs.channel }}
          tag: ${{ inputs.tag }}
          create-tag: ${{ inputs.create-tag }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - name: Attest their provenance
        if: inputs.provenance && !inputs.dry-run
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: ${{ runner.temp }}/torchship-checksums

      - id: release
        name: Attach the files to the release
        if: inputs.release
        uses: $/actions/publish-release
        with:
          dry-run: ${{ inputs.dry-run }}
          base-url: ${{ steps.index-check.outputs.url }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          repository: ${{ inputs.release-repository }}
          github-token: ${{ secrets.release-token || github.token }}
          # generated: begin release
          matrix: ${{ inputs.matrix }}
          channel: ${{ inputs.channel }}
          tag: ${{ inputs.tag }}
          create-tag: ${{ inputs.create-tag }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - id: index
        name: Add the wheels to the index
        if: inputs.to != ''
        uses: $/actions/publish-index
        with:
          release: ${{ steps.release.outputs.tag }}
          dry-run: ${{ inputs.dry-run }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          release-repository: ${{ inputs.release-repository }}
          token: ${{ secrets.token }}
          ssh-key: ${{ secrets.ssh-key }}
          s3-region: ${{ inputs.aws-region }}
          s3-access-key: ${{ inputs.aws-role == '' && secrets.aws-access-key-id || '' }}
          s3-secret-key: ${{ inputs.aws-role == '' && secrets.aws-secret-access-key || '' }}
          # generated: begin index
          to: ${{ inputs.to }}
          matrix: ${{ inputs.matrix }}
          channel: ${{ inputs.channel }}
          keep-nightlies: ${{ inputs.keep-nightlies }}
          base-url: ${{ inputs.base-url }}
          directory-keys: ${{ inputs.directory-keys }}
          s3-endpoint-url: ${{ inputs.s3-endpoint-url }}
          s3-acl: ${{ inputs.s3-acl }}
          layout: ${{ inputs.layout }}
          take-over: ${{ inputs.take-over }}
          branch: ${{ inputs.branch }}
          repository: ${{ inputs.repository }}
          ssh-known-hosts: ${{ inputs.ssh-known-hosts }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - name: Upload to PyPI
        if: env.TO_PYPI == 'true'
        uses: $/actions/publish-pypi
        with:
          dry-run: ${{ inputs.dry-run }}
          working-directory: ${{ runner.temp }}
          packages-dir: torchship-publish
          only: ${{ inputs.pypi-sdist && 'sdist' || '' }}
          token: ${{ secrets.pypi-token }}
          # generated: begin pypi
          matrix: ${{ inputs.matrix }}
          variant: ${{ inputs.variant }}
          torch-version: ${{ inputs.torch-version }}
          repository-url: ${{ inputs.repository-url }}
          index-url: ${{ inputs.index-url }}
          user: ${{ inputs.user }}
          skip-existing: ${{ inputs.skip-existing }}
          remove-local-label: ${{ inputs.remove-local-label }}
          max-file-size: ${{ inputs.max-file-size }}
          waive: ${{ inputs.waive }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end

      - id: done
        if: ${{ !inputs.dry-run }}
        shell: sh
        run: echo "published=true" >>"$GITHUB_OUTPUT"
