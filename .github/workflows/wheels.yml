name: Build and test wheels
on:
  workflow_call:
    inputs:
      directory:
        description: The project's folder in the repository.
        type: string
        default: .
      config:
        description: The config file, if it is not in the project's folder.
        type: string
      repository:
        description: The repository to build, if it is not the caller.
        type: string
      ref:
        description: The ref to build, if it is not the event's.
        type: string
      submodules:
        description: "`recursive`, `true` or `false`."
        type: string
        default: recursive
      lfs:
        description: Fetch Git LFS files.
        type: boolean
        default: false
      matrix:
        description: Rows from an earlier `generate-matrix` or `filter-matrix`, in place of planning.
        type: string
      torch-artifact:
        description: An artifact of this run that holds the torch wheel to build against.
        type: string
      test:
        description: Test each wheel on a fresh runner.
        type: boolean
        default: true
      ec2-report:
        description: Add the EC2 instance to each test job's report.
        type: boolean
        default: false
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
      # Each of these is an option of generate-matrix. Empty or false leaves it to the config.
      python-version:
        description: Python versions, such as `"3.11, 3.12"`.
        type: string
      torch-version:
        description: Torch versions, minors or ranges.
        type: string
      torch-channel:
        description: "`release`, `test` or `nightly`."
        type: string
      variant:
        description: Variants, such as `cpu, cu130`.
        type: string
      compiler:
        description: Compilers, such as `gcc, clang`.
        type: string
      platform:
        description: "`linux-x86_64` and `linux-aarch64`."
        type: string
      companions:
        description: Packages that must match torch.
        type: string
      build-once:
        description: What lets one wheel serve many cells, such as `pure` or `abi3`.
        type: string
      include:
        description: Rules for the cells to keep, one a line.
        type: string
      exclude:
        description: Rules for the cells to drop, one a line.
        type: string
      overrides:
        description: Settings for some cells, as YAML.
        type: string
      runner:
        description: The labels of the runner that builds.
        type: string
      container:
        description: The image to build in.
        type: string
      container-options:
        description: Docker's options for it.
        type: string
      timeout:
        description: The minutes that a build job may take.
        type: string
      test-runner:
        description: The labels of the runner that tests, such as one with a GPU.
        type: string
      test-container:
        description: The image to test in.
        type: string
      test-container-options:
        description: Docker's options for it, such as `--gpus all`.
        type: string
      test-job-timeout:
        description: The minutes that a test job may take.
        type: string
      package-version:
        description: The wheels' version, whatever the event.
        type: string
      distribution-name:
        description: The wheels' name.
        type: string
      nightly-name:
        description: Their name on the nightly channel.
        type: string
      nightly-version:
        description: "`dev` or `date`."
        type: string
      local-label:
        description: "`none`, `variant` or `torch`."
        type: string
      publish:
        description: Mark a manual run's wheels for publishing. Nightlies and release tags always are.
        type: boolean
        default: false
      # Options of wheels, likewise.
      packages:
        description: More conda packages for the build.
        type: string
      build-requirements:
        description: More Python packages for the build.
        type: string
      requirements-files:
        description: Requirements files to install for the build.
        type: string
      build-command:
        description: A shell command to build with, in place of the project's backend.
        type: string
      config-settings:
        description: Settings for the backend, one `KEY=VALUE` a line.
        type: string
      environment:
        description: Variables for the build, one `NAME=VALUE` a line.
        type: string
      pre-script:
        description: A script or command to run before the build.
        type: string
      post-script:
        description: A script or command to run on the finished wheel.
        type: string
      in-place:
        description: Build in the checkout itself, not in a copy.
        type: boolean
        default: false
      keep-files:
        description: Globs of other files to put in the artifact, with their modes.
        type: string
      required-symbols:
        description: Symbols that the wheel must export.
        type: string
      cuda-architectures:
        description: GPU architectures to compile for.
        type: string
      secret-file-variable:
        description: The variable that names the file holding `build-secret`.
        type: string
      # Options of test-wheel, likewise.
      test-command:
        description: A shell command to test with.
        type: string
      smoke-test-script:
        description: A Python script to run before it.
        type: string
      test-imports:
        description: Modules to import.
        type: string
      test-requirements:
        description: Python packages that the tests need.
        type: string
      test-requirements-files:
        description: Requirements files to install for the tests.
        type: string
      test-packages:
        description: Conda packages that the tests need.
        type: string
      before-test:
        description: A script or command to run before the wheel is installed.
        type: string
      test-environment:
        description: Variables for the tests, one `NAME=VALUE` a line.
        type: string
      test-files:
        description: Globs or folders of test files.
        type: string
      test-per-file:
        description: Run each test file in a process of its own.
        type: boolean
        default: false
      test-reruns:
        description: How often to run failed tests again.
        type: string
      test-timeout:
        description: How long the tests may take, such as `20m`.
        type: string
      test-secret-file-variable:
        description: The variable that names the file holding `test-secret`.
        type: string
    secrets:
      build-secret:
        description: Text that the build gets as a private file.
      test-secret:
        description: Text that the tests get as a private file.
      repository-token:
        description: A token that reads `repository` and its submodules, if they are private.
    outputs:
      matrix:
        description: The rows that were built, for publish.yml.
        value: ${{ jobs.plan.outputs.matrix }}
      artifacts:
        description: A pattern that matches the wheels' artifacts.
        value: ${{ jobs.gate.outputs.artifacts }}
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
      matrix: ${{ steps.plan.outputs.matrix }}
      count: ${{ steps.plan.outputs.count }}
      test-matrix: ${{ steps.plan.outputs.test-matrix }}
      test-count: ${{ steps.plan.outputs.test-count }}
      version: ${{ steps.plan.outputs.version }}
      channel: ${{ steps.plan.outputs.channel }}
      publish: ${{ steps.plan.outputs.publish }}
      commit: ${{ steps.checkout.outputs.commit }}
    steps:
      - id: checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ inputs.ref }}
          token: ${{ secrets.repository-token || github.token }}
          # The version may come from tags.
          fetch-depth: 0
          filter: blob:none
          persist-credentials: false
      - name: Download torch
        if: inputs.torch-artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.torch-artifact }}
          path: ${{ runner.temp }}/torch
      - id: plan
        name: Plan the cells
        uses: $/actions/generate-matrix
        with:
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          complete: ${{ inputs.matrix }}
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          python-version: ${{ inputs.python-version }}
          torch-version: ${{ inputs.torch-version }}
          torch-channel: ${{ inputs.torch-channel }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          platform: ${{ inputs.platform }}
          companions: ${{ inputs.companions }}
          build-once: ${{ inputs.build-once }}
          include: ${{ inputs.include }}
          exclude: ${{ inputs.exclude }}
          overrides: ${{ inputs.overrides }}
          runner: ${{ inputs.runner }}
          container: ${{ inputs.container }}
          container-options: ${{ inputs.container-options }}
          timeout: ${{ inputs.timeout }}
          test-runner: ${{ inputs.test-runner }}
          test-container: ${{ inputs.test-container }}
          test-container-options: ${{ inputs.test-container-options }}
          test-job-timeout: ${{ inputs.test-job-timeout }}
          package-version: ${{ inputs.package-version }}
          distribution-name: ${{ inputs.distribution-name }}
          nightly-name: ${{ inputs.nightly-name }}
          nightly-version: ${{ inputs.nightly-version }}
          local-label: ${{ inputs.local-label }}
          publish: ${{ inputs.publish || '' }}

  build:
    name: build ${{ matrix.name }}
    needs: plan
    if: needs.plan.outputs.count > 0
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository) && needs.plan.outputs.commit }}
          token: ${{ secrets.repository-token || github.token }}
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - name: Download torch
        if: inputs.torch-artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.torch-artifact }}
          path: ${{ runner.temp }}/torch
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
      - id: cache
        uses: $/actions/restore-cache
        with:
          cache: ${{ inputs.cache }}
          cell: ${{ toJSON(matrix) }}
      - id: build
        name: Build and audit
        uses: $/actions/wheels
        with:
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          cell: ${{ toJSON(matrix) }}
          test: false
          prefix: ${{ runner.temp }}/environment
          output-dir: ${{ runner.temp }}/wheels
          lock-file: ${{ runner.temp }}/reports/lock.json
          compiler-cache: ${{ steps.cache.outputs.compiler-cache }}
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          build-secret: ${{ secrets.build-secret }}
          packages: ${{ inputs.packages }}
          build-requirements: ${{ inputs.build-requirements }}
          requirements-files: ${{ inputs.requirements-files }}
          build-command: ${{ inputs.build-command }}
          config-settings: ${{ inputs.config-settings }}
          environment: ${{ inputs.environment }}
          pre-script: ${{ inputs.pre-script }}
          post-script: ${{ inputs.post-script }}
          in-place: ${{ inputs.in-place || '' }}
          keep-files: ${{ inputs.keep-files }}
          required-symbols: ${{ inputs.required-symbols }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          secret-file-variable: ${{ inputs.secret-file-variable }}
      - name: Report on the environment
        if: failure()
        uses: $/actions/system-info
        with:
          prefix: ${{ runner.temp }}/environment
      - name: Upload the reports
        if: failure()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true
      - name: Upload the wheel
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
          status: ${{ job.status }}
          wheels-dir: ${{ runner.temp }}/wheels
          output-dir: ${{ runner.temp }}/record
      - name: Hand the result to the gate
        if: always() && steps.record.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.record.outputs.artifact }}
          path: ${{ steps.record.outputs.file }}
          retention-days: 30
          overwrite: true

  test:
    name: test ${{ matrix.name }}
    needs: [plan, build]
    # One failed build must not keep the other wheels from being tested.
    if: ${{ !cancelled() && inputs.test && needs.plan.outputs.test-count > 0 }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.test-matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository) && needs.plan.outputs.commit }}
          token: ${{ secrets.repository-token || github.token }}
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - id: wheel
        name: Download the wheel
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/wheels
      - name: Say why there is no wheel
        if: failure() && steps.wheel.outcome == 'failure' && needs.build.result != 'success'
        run: echo "::error::There is no wheel to test, because its build failed. See that job."
      - name: Download torch
        if: inputs.torch-artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.torch-artifact }}
          path: ${{ runner.temp }}/torch
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
          ec2: ${{ inputs.ec2-report }}
      - id: test
        name: Install and test
        uses: $/actions/test-wheel
        with:
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          wheels: ${{ runner.temp }}/wheels
          cell: ${{ toJSON(matrix) }}
          prefix: ${{ runner.temp }}/environment
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          test-results-dir: ${{ runner.temp }}/reports
          test-secret: ${{ secrets.test-secret }}
          test-command: ${{ inputs.test-command }}
          smoke-test-script: ${{ inputs.smoke-test-script }}
          test-imports: ${{ inputs.test-imports }}
          test-requirements: ${{ inputs.test-requirements }}
          test-requirements-files: ${{ inputs.test-requirements-files }}
          test-packages: ${{ inputs.test-packages }}
          before-test: ${{ inputs.before-test }}
          test-environment: ${{ inputs.test-environment }}
          test-files: ${{ inputs.test-files }}
          test-per-file: ${{ inputs.test-per-file || '' }}
          test-reruns: ${{ inputs.test-reruns }}
          test-timeout: ${{ inputs.test-timeout }}
          test-secret-file-variable: ${{ inputs.test-secret-file-variable }}
      - name: Report on the environment
        if: failure() && steps.test.outcome == 'failure'
        uses: $/actions/system-info
        with:
          prefix: ${{ runner.temp }}/environment
      - name: Upload the reports
        if: failure()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.artifact_name }}-test-${{ strategy.job-index }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true
      - id: record
        name: Record the result
        if: always()
        uses: $/actions/record-cell
        with:
          cell: ${{ toJSON(matrix) }}
          stage: test
          status: ${{ job.status }}
          note: ${{ steps.test.outputs.flaky > 0 && format('{0} flaky', steps.test.outputs.flaky) || '' }}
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
    needs: [plan, build, test]
    # A required check that is skipped counts as passed.
    if: always()
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      wheels: ${{ steps.gate.outputs.wheels }}
      artifacts: ${{ steps.gate.outputs.artifact-pattern }}
    steps:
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
            test=${{ needs.test.result }}
          allow-skipped: ${{ !inputs.test && 'test' || '' }}
          expected: ${{ needs.plan.outputs.matrix && toJSON(fromJSON(needs.plan.outputs.matrix || '{"include":[]}').include.*.artifact_name) }}
          records: ${{ runner.temp }}/records
