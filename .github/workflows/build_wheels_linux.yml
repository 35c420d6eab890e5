# The workflows for macOS and Windows call this one, with their platform as the architecture.
name: Build wheels, with the inputs of pytorch/test-infra
on:
  workflow_call:
    inputs:
      build-matrix:
        description: The rows, from generate_binary_build_matrix.yml or from test-infra's own.
        type: string
      submodules:
        description: "`recursive`, `true` or `false`."
        type: string
        default: recursive
      timeout:
        description: The minutes that a build job may take.
        type: number
        default: 120
      run-smoke-test:
        description: Install and test the wheel in the build's environment.
        type: boolean
        default: true
      test-infra-repository:
        description: Has no effect, and says so.
        type: string
      test-infra-ref:
        description: Has no effect, and says so.
        type: string
      setup-miniconda:
        description: Has no effect, and says so.
        type: boolean
        default: false
      trigger-event:
        description: Has no effect, and says so.
        type: string
      upload-to-pypi:
        description: Uploads are publish.yml's job. Gives a warning.
        type: string
      wheel-upload-path:
        description: Uploads are publish.yml's job. Gives a warning.
        type: string
      wheel-nightly-policy:
        description: Uploads are publish.yml's job. Gives a warning.
        type: string
      also-upload-to-gpu-arch-versions:
        description: Uploads are publish.yml's job. Gives a warning.
        type: string
      delocate-wheel:
        description: For build_wheels_macos.yml. `false` has no effect, and says so.
        type: boolean
        default: true
      # test-infra has none of these three.
      plan-runner:
        description: The runner of the short jobs that plan and summarise.
        type: string
        default: ubuntu-latest
      cache:
        description: "`small`, `all` (downloads too) or `none`. `auto` is `small`, but `none` on a tag."
        type: string
        default: auto
      retention-days:
        description: How long the wheels' artifacts are kept. 0 is the repository's setting.
        type: number
        default: 0
      # Options of the steps below, as scripts/maintenance/workflow_steps.py lists them.
      # generated: begin inputs
      repository:
        description: The repository to build, and the folder that it is checked out to.
        type: string
      ref:
        description: The ref to build. `""` is the event's.
        type: string
        default: nightly
      build-target:
        description: Becomes `BUILD_TARGET`, and starts the artifacts' names.
        type: string
      architecture:
        description: '`x86_64`, `aarch64` or a platform. Empty is that of the rows.'
        type: string
      runner:
        description: Replaces each row's runner.
        type: string
      package-name:
        description: The module that the smoke test imports.
        type: string
      env-var-script:
        description: A file whose text is added to `BUILD_ENV_FILE`.
        type: string
      pre-script:
        description: A script to run before the build.
        type: string
      post-script:
        description: A bash script to run once the wheel is in `dist`.
        type: string
      smoke-test-script:
        description: A Python script to test with.
        type: string
      build-platform:
        description: 'Whether to run `setup.py` or `build-command`. Choices: `setup-py`, `python-build-package`.'
        type: string
        default: setup-py
      build-command:
        description: The command for `python-build-package`. The default runs without isolation.
        type: string
        default: python -m build --wheel
      pip-install-torch-extra-args:
        description: Words to add to `PIP_INSTALL_TORCH`, which then runs first.
        type: string
      cache-path:
        description: What the pre-script makes. When it is in the cache, the pre-script is skipped.
        type: string
      cache-key:
        description: The key to cache `cache-path` under. The date is added.
        type: string
      env-script:
        description: A script that the build and the test are run through.
        type: string
      wheel-build-params:
        description: More words for `setup.py bdist_wheel`.
        type: string
      # generated: end
    secrets:
      PYPI_API_TOKEN:
        description: Uploads are publish.yml's job. Gives a warning.
      R2_ACCOUNT_ID:
        description: Uploads are publish.yml's job. Gives a warning.
      R2_ACCESS_KEY_ID:
        description: Uploads are publish.yml's job. Gives a warning.
      R2_SECRET_ACCESS_KEY:
        description: Uploads are publish.yml's job. Gives a warning.
      repository-token:
        description: A token that reads the repository and its submodules, if they are private.
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
    outputs:
      matrix:
        description: The rows that were built, for publish.yml.
        value: ${{ jobs.plan.outputs.matrix }}
      artifacts:
        description: A pattern that matches the wheels' artifacts.
        value: ${{ jobs.plan.outputs.artifacts }}
      wheels:
        description: The wheels' file names, as JSON.
        value: ${{ jobs.gate.outputs.wheels }}
      version:
        description: Their version, without a local label.
        value: ${{ jobs.plan.outputs.version }}
      channel:
        description: "Where they belong: `nightly`, `test` or `release`."
        value: ${{ jobs.plan.outputs.channel }}
      publish:
        description: "`true` if this event's wheels are meant to be published."
        value: ${{ jobs.plan.outputs.publish }}

permissions: {}

jobs:
  plan:
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.rows.outputs.matrix }}
      count: ${{ steps.rows.outputs.count }}
      artifacts: ${{ steps.rows.outputs.artifact-pattern }}
      version: ${{ steps.plan.outputs.version }}
      channel: ${{ steps.plan.outputs.channel }}
      publish: ${{ steps.plan.outputs.publish }}
      fetch-depth: ${{ steps.plan.outputs.fetch-depth }}
      commit: ${{ steps.checkout.outputs.commit }}
    steps:
      - name: Refuse an empty matrix
        if: inputs.build-matrix == ''
        run: |
          echo "::error::build-matrix is empty. GitHub drops a job's output if it seems to hold a" \
            "secret, so keep secrets out of the jobs that make and filter the matrix."
          exit 2
      - id: checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ inputs.ref }}
          # The version may come from tags.
          fetch-depth: 0
          filter: blob:none
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - id: plan
        name: Resolve torch and the version
        uses: $/actions/generate-matrix
        with:
          test-infra: true
          complete: ${{ inputs.build-matrix }}
          platform: ${{ inputs.architecture }}
          runner: ${{ inputs.runner }}
      - id: rows
        name: Check the inputs
        uses: $/actions/test-infra-plan
        with:
          matrix: ${{ steps.plan.outputs.matrix }}
          unused: |
            {
              "test-infra-repository": ${{ toJSON(inputs.test-infra-repository || '') }},
              "test-infra-ref": ${{ toJSON(inputs.test-infra-ref || '') }},
              "setup-miniconda": ${{ toJSON(inputs.setup-miniconda || '') }},
              "delocate-wheel": ${{ toJSON(!inputs.delocate-wheel && 'off' || '') }},
              "trigger-event": ${{ toJSON(inputs.trigger-event || '') }},
              "upload-to-pypi": ${{ toJSON(inputs.upload-to-pypi || '') }},
              "wheel-upload-path": ${{ toJSON(inputs.wheel-upload-path || '') }},
              "wheel-nightly-policy": ${{ toJSON(inputs.wheel-nightly-policy || '') }},
              "also-upload-to-gpu-arch-versions": ${{ toJSON(inputs.also-upload-to-gpu-arch-versions || '') }}
            }
          # generated: begin rows
          repository: ${{ inputs.repository }}
          ref: ${{ inputs.ref }}
          build-target: ${{ inputs.build-target }}
          architecture: ${{ inputs.architecture }}
          runner: ${{ inputs.runner }}
          # generated: end

  build:
    name: build-${{ matrix.build_name }}
    needs: plan
    if: needs.plan.outputs.count > 0
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ inputs.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
        with:
          job-timeout: ${{ inputs.timeout }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository) && needs.plan.outputs.commit }}
          fetch-depth: ${{ needs.plan.outputs.fetch-depth }}
          path: ${{ inputs.repository }}
          submodules: ${{ inputs.submodules }}
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
      - id: job
        name: Set test-infra's variables
        uses: $/actions/test-infra-cell
        with:
          directory: ${{ inputs.repository || '.' }}
          cell: ${{ toJSON(matrix) }}
          # generated: begin job
          repository: ${{ inputs.repository }}
          ref: ${{ inputs.ref }}
          build-target: ${{ inputs.build-target }}
          package-name: ${{ inputs.package-name }}
          env-var-script: ${{ inputs.env-var-script }}
          pre-script: ${{ inputs.pre-script }}
          post-script: ${{ inputs.post-script }}
          smoke-test-script: ${{ inputs.smoke-test-script }}
          build-platform: ${{ inputs.build-platform }}
          build-command: ${{ inputs.build-command }}
          pip-install-torch-extra-args: ${{ inputs.pip-install-torch-extra-args }}
          cache-path: ${{ inputs.cache-path }}
          cache-key: ${{ inputs.cache-key }}
          env-script: ${{ inputs.env-script }}
          wheel-build-params: ${{ inputs.wheel-build-params }}
          # generated: end
      - id: pre-script
        name: Restore what the pre-script makes
        if: steps.job.outputs.cache-key != ''
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          key: ${{ steps.job.outputs.cache-key }}
          path: ${{ steps.job.outputs.cache-path }}
      - id: cache
        uses: $/actions/restore-cache
        with:
          cache: ${{ inputs.cache }}
          cell: ${{ toJSON(matrix) }}
          name: ${{ inputs.build-target }}
      - id: build
        name: Build and audit
        continue-on-error: ${{ matrix.allow_failure == true }}
        uses: $/actions/wheels
        env:
          PRE_SCRIPT_CACHED: ${{ steps.pre-script.outputs.cache-hit }}
        with:
          directory: ${{ inputs.repository || '.' }}
          cell: ${{ steps.job.outputs.cell }}
          test: false
          in-place: true
          with-conda: true
          prefix: ${{ steps.job.outputs.prefix }}
          packages: ${{ steps.job.outputs.packages }}
          pre-script: ${{ steps.job.outputs.pre-script }}
          build-command: ${{ steps.job.outputs.build-command }}
          output-dir: ${{ runner.temp }}/wheels
          lock-report: ${{ runner.temp }}/reports/lock.json
          compiler-cache: ${{ steps.cache.outputs.compiler-cache }}
      - name: Save what the pre-script made
        if: steps.build.outcome == 'success' && steps.job.outputs.cache-key != '' && steps.pre-script.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          key: ${{ steps.job.outputs.cache-key }}
          path: ${{ steps.job.outputs.cache-path }}
      - id: test
        name: Smoke test
        if: inputs.run-smoke-test && steps.build.outcome == 'success'
        continue-on-error: ${{ matrix.allow_failure == true }}
        uses: $/actions/test-wheel
        with:
          directory: ${{ inputs.repository || '.' }}
          wheels: ${{ runner.temp }}/wheels
          prefix: ${{ steps.job.outputs.prefix }}
          test-imports: ${{ inputs.package-name }}
          test-command: ${{ steps.job.outputs.test-command }}
      - name: Report on the environment
        if: failure()
        uses: $/actions/system-info
        with:
          prefix: ${{ steps.job.outputs.prefix }}
      - name: Upload the reports
        if: failure() || steps.build.outcome == 'failure'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true
      # Under test-infra's name, a wheel that may fail could be published with the others.
      - name: Upload the wheel
        if: matrix.allow_failure != true
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/wheels
          if-no-files-found: error
          compression-level: 0
          retention-days: ${{ inputs.retention-days }}
          overwrite: ${{ github.run_attempt != '1' }}
      - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        uses: $/actions/save-cache
        with:
          complete: ${{ steps.build.outcome == 'success' }}
      - id: record
        name: Record the result
        if: always()
        uses: $/actions/record-cell
        with:
          cell: ${{ toJSON(matrix) }}
          stage: build
          status: ${{ job.status == 'success' && (steps.build.outcome == 'failure' || steps.test.outcome == 'failure') && 'failure' || job.status }}
          failed: ${{ steps.build.outputs.failed }}
          wheels-dir: ${{ runner.temp }}/wheels
          note: ${{ inputs.run-smoke-test && 'with its smoke test' || '' }}
          output-dir: ${{ runner.temp }}/record
      - name: Hand the result to the gate
        if: always() && steps.record.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.record.outputs.artifact }}
          path: ${{ steps.record.outputs.file }}
          retention-days: 30
          overwrite: true

  gate:
    needs: [plan, build]
    # A required check that is skipped counts as passed.
    if: always()
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      wheels: ${{ steps.gate.outputs.wheels }}
    steps:
      # This is the one job that runs none of the library's code.
      - name: Say that the secrets are not used
        env:
          GIVEN: ${{ secrets.PYPI_API_TOKEN != '' || secrets.R2_ACCOUNT_ID != '' || secrets.R2_ACCESS_KEY_ID != '' || secrets.R2_SECRET_ACCESS_KEY != '' }}
        run: |
          if [ "$GIVEN" = true ]; then
            echo "::warning::The secrets have no effect: this workflow is read-only. Give them to publish.yml."
          fi
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: record-*
          path: ${{ runner.temp }}/records
          merge-multiple: true
      - id: gate
        name: Summarise the cells
        uses: $/actions/gate
        with:
          needs: |
            plan=${{ needs.plan.result }}
            build=${{ needs.build.result }}
          expected: ${{ needs.plan.outputs.matrix && toJSON(fromJSON(needs.plan.outputs.matrix || '{"include":[]}').include.*.artifact_name) }}
          records: ${{ runner.temp }}/records
