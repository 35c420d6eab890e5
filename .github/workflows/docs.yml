name: Build docs
on:
  workflow_call:
    inputs:
      submodules:
        description: "`recursive`, `true` or `false`."
        type: string
        default: recursive
      lfs:
        description: Fetch Git LFS files.
        type: boolean
        default: false
      runner:
        description: The runner's label.
        type: string
        default: ubuntu-latest
      container:
        description: The image to build in.
        type: string
      container-options:
        description: Docker's options for it.
        type: string
      timeout-minutes:
        description: How long the job may take.
        type: number
        default: 60
      wheel-artifacts:
        description: >-
          The name or pattern of this run's artifacts that hold the wheels, such as `wheel-*` or
          `{torch-wheel,wheel-*}`. A torch wheel among them is the torch to use. If this is empty,
          the wheel is built.
        type: string
      artifact-name:
        description: The artifact to keep the site in.
        type: string
        default: docs
      retention-days:
        description: How long that artifact is kept. 0 is the repository's setting.
        type: number
        default: 0
      cache:
        description: "`small`, `all` (downloads too) or `none`. `auto` is `small`, but `none` on a tag."
        type: string
        default: auto
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      directory:
        description: The project's folder in the repository.
        type: string
        default: .
      config:
        description: The config file, if it is not in the project's folder.
        type: string
      settings:
        description: Any config, as the text of a `torchship.toml`. It overrides the file, key by
          key.
        type: string
      allow-plain-http:
        description: Hosts that may be sent a password or token over `http://`.
        type: string
      python-version:
        description: The Python version, such as `"3.12"`.
        type: string
      torch-version:
        description: The torch version, minor or range.
        type: string
      torch-channel:
        description: 'Which of torch''s builds to take. Choices: `release`, `test`, `nightly`.'
        type: string
      variant:
        description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.'
        type: string
      companions:
        description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
        type: string
      requirements-files:
        description: Requirements files to install for the build.
        type: string
      config-settings:
        description: Settings for the backend, as `KEY=VALUE`. A key may repeat.
        type: string
      docs-dir:
        description: The folder of `conf.py` or `mkdocs.yml`, or where `docs-command` runs.
        type: string
      docs-command:
        description: A shell command or script to build with, such as `make html`.
        type: string
      docs-arguments:
        description: More arguments for Sphinx or MkDocs, such as `-b dirhtml`.
        type: string
      site-dir:
        description: Where `docs-command` leaves the pages.
        type: string
      docs-requirements:
        description: Python packages that the docs need.
        type: string
      docs-requirements-files:
        description: Requirements files to install for the docs.
        type: string
      docs-extras:
        description: The wheel's extras to install.
        type: string
      docs-packages:
        description: Conda packages that the docs need, such as `pandoc` or `doxygen`.
        type: string
      docs-imports:
        description: Modules that must import before the docs are built, or `none`.
        type: string
      docs-environment:
        description: Environment variables for the docs' build. `${NAME}` stands for a variable's
          value.
        type: string
      fail-on-warning:
        description: Fail if the docs' build warns.
        type: string
      # generated: end
    secrets:
      repository-token:
        description: A token that reads the repository and its submodules, if they are private.
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
    outputs:
      artifact-name:
        description: The artifact that holds the site, for deploy-docs.yml.
        value: ${{ jobs.build.outputs.artifact-name }}

permissions: {}

jobs:
  build:
    name: build docs
    # A closed pull request needs no pages. deploy-docs.yml takes its preview away.
    if: ${{ !(startsWith(github.event_name, 'pull_request') && github.event.action == 'closed') }}
    runs-on: ${{ inputs.runner }}
    container:
      image: ${{ inputs.container }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ inputs.container-options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    permissions:
      contents: read
    outputs:
      artifact-name: ${{ inputs.artifact-name }}
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ inputs.timeout-minutes }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          # The version may come from tags, and pages may show when they last changed. That needs
          # old contents too, which a partial clone could not fetch once the token is gone.
          fetch-depth: 0
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - name: Download the wheels
        if: inputs.wheel-artifacts != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.wheel-artifacts }}
          path: ${{ runner.temp }}/wheels
      - id: cache
        uses: $/actions/restore-cache
        with:
          cache: ${{ inputs.cache }}
          name: ${{ inputs.artifact-name }}
      - id: build
        name: Build the docs
        uses: $/actions/build-docs
        with:
          wheels: ${{ inputs.wheel-artifacts && format('{0}/wheels', runner.temp) }}
          prefix: ${{ runner.temp }}/environment
          output-dir: ${{ runner.temp }}/site
          compiler-cache: ${{ steps.cache.outputs.compiler-cache }}
          # generated: begin build
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          python-version: ${{ inputs.python-version }}
          torch-version: ${{ inputs.torch-version }}
          torch-channel: ${{ inputs.torch-channel }}
          variant: ${{ inputs.variant }}
          companions: ${{ inputs.companions }}
          requirements-files: ${{ inputs.requirements-files }}
          config-settings: ${{ inputs.config-settings }}
          docs-dir: ${{ inputs.docs-dir }}
          docs-command: ${{ inputs.docs-command }}
          docs-arguments: ${{ inputs.docs-arguments }}
          site-dir: ${{ inputs.site-dir }}
          docs-requirements: ${{ inputs.docs-requirements }}
          docs-requirements-files: ${{ inputs.docs-requirements-files }}
          docs-extras: ${{ inputs.docs-extras }}
          docs-packages: ${{ inputs.docs-packages }}
          docs-imports: ${{ inputs.docs-imports }}
          docs-environment: ${{ inputs.docs-environment }}
          fail-on-warning: ${{ inputs.fail-on-warning }}
          # generated: end
      - name: Upload the site
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ inputs.artifact-name }}
          path: ${{ runner.temp }}/site
          if-no-files-found: error
          include-hidden-files: true
          retention-days: ${{ inputs.retention-days }}
          overwrite: ${{ github.run_attempt != '1' }}
      - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        uses: $/actions/save-cache
        with:
          complete: ${{ steps.build.outcome == 'success' }}
