name: Watch torch's nightly
on:
  workflow_call:
    inputs:
      name:
        description: >-
          A name for this call, if the repository makes several. Each has its own issue and its
          own last good nightly. Use letters, digits, `-` and `.`.
        type: string
      issue:
        description: Keep an issue open while the nightly fails.
        type: boolean
        default: true
      submodules:
        description: "`recursive`, `true` or `false`."
        type: string
        default: recursive
      lfs:
        description: Fetch Git LFS files.
        type: boolean
        default: false
      runner:
        description: The label of the runner that builds and tests.
        type: string
        default: ubuntu-latest
      container:
        description: The image to build and test in.
        type: string
      container-options:
        description: Docker's options for it, such as `--gpus all`.
        type: string
      timeout-minutes:
        description: How long the job may take. The next run resumes a search that took longer.
        type: number
        default: 360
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
      variant:
        description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.'
        type: string
      compiler:
        description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s
          own, which macOS and Windows always take; `none`.'
        type: string
      companions:
        description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
        type: string
      good:
        description: 'Where a search starts, if not at the last nightly that passed: a version of
          torch, or a day.'
        type: string
      command:
        description: A shell command that judges each torch, in place of building and testing the
          project. Exit code 0 is good, 125 is skipped, and any other is bad.
        type: string
      retries:
        description: How many more times a failure must occur before it counts.
        type: string
      skip:
        description: Versions or days to step over.
        type: string
      test-command:
        description: A shell command to test with. `{project}` stands for the project's folder, and
          `{files}` for the test files.
        type: string
      test-requirements:
        description: Python packages that the tests need.
        type: string
      # generated: end
    secrets:
      repository-token:
        description: A token that reads the repository and its submodules, if they are private.
      build-secret:
        description: Text that the build gets as a private file.
      test-secret:
        description: Text that the tests get as a private file.
      test-secret-variables:
        description: "`NAME=value` lines, which the tests get as masked variables."
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
    outputs:
      status:
        description: "`passed`, `found`, `both-bad` or `unfinished`."
        value: ${{ jobs.bisect.outputs.status }}
      last-good:
        description: The last nightly that passes.
        value: ${{ jobs.bisect.outputs.last-good }}
      first-bad:
        description: The first nightly that fails, if one was found.
        value: ${{ jobs.bisect.outputs.first-bad }}

permissions: {}

jobs:
  bisect:
    name: test the nightly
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
      status: ${{ steps.bisect.outputs.status }}
      last-good: ${{ steps.bisect.outputs.last-good }}
      first-bad: ${{ steps.bisect.outputs.first-bad }}
      artifact: nightly-report-${{ inputs.name }}.attempt-${{ github.run_attempt }}
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ inputs.timeout-minutes }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          # The project's version may come from tags.
          fetch-depth: 0
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - id: cache
        uses: $/actions/restore-cache
        with:
          name: nightly-${{ inputs.name }}
      - id: state
        name: Recall the last good nightly
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/bisect
          key: torchship-bisect/${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: torchship-bisect/${{ inputs.name }}/
      - id: bisect
        name: Test the nightly, and search if it fails
        uses: $/actions/bisect
        with:
          watch: true
          state-dir: ${{ runner.temp }}/bisect
          report-file: ${{ runner.temp }}/report/report.json
          build-secret: ${{ secrets.build-secret }}
          test-secret: ${{ secrets.test-secret }}
          test-secret-variables: ${{ secrets.test-secret-variables }}
          # generated: begin bisect
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          python-version: ${{ inputs.python-version }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          companions: ${{ inputs.companions }}
          good: ${{ inputs.good }}
          command: ${{ inputs.command }}
          retries: ${{ inputs.retries }}
          skip: ${{ inputs.skip }}
          test-command: ${{ inputs.test-command }}
          test-requirements: ${{ inputs.test-requirements }}
          # generated: end
      # GitHub would drop JSON from a job's outputs if a secret of that job has a line `{`.
      - name: Hand the report on
        if: ${{ !cancelled() && steps.bisect.outputs.status != '' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: nightly-report-${{ inputs.name }}.attempt-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report/report.json
          if-no-files-found: error
          retention-days: 30
      - name: Keep the last good nightly and any unfinished search
        if: always() && steps.state.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/bisect
          key: ${{ steps.state.outputs.cache-primary-key }}
      - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        uses: $/actions/save-cache
        with:
          complete: ${{ steps.bisect.outcome == 'success' }}

  # It checks nothing out, and reads the report as data.
  issue:
    needs: bisect
    if: ${{ !cancelled() && inputs.issue && needs.bisect.outputs.status != '' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.bisect.outputs.artifact }}
          path: ${{ runner.temp }}/report
      - uses: $/actions/report-nightly
        with:
          report-file: ${{ runner.temp }}/report/report.json
          name: ${{ inputs.name }}
