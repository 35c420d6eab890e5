name: Test wheels from artifacts
on:
  workflow_call:
    inputs:
      name:
        description: Tells this call from others in one workflow. It is part of the results' name.
        type: string
        default: tests
      submodules:
        description: "`recursive`, `true` or `false`."
        type: string
        default: "false"
      lfs:
        description: Fetch Git LFS files.
        type: boolean
        default: false
      container:
        description: The image to test in.
        type: string
      container-options:
        description: Docker's options for it, such as `--gpus all --shm-size 16g`.
        type: string
      timeout-minutes:
        description: The minutes that a shard's whole job may take. Keep it above `test-timeout`.
        type: number
        default: 360
      plan-runner:
        description: The runner of the short jobs that plan and report.
        type: string
        default: ubuntu-latest
      ec2-report:
        description: Add the EC2 instance to each shard's report.
        type: boolean
        default: false
      cache:
        description: "`none` restores and saves no test data, and nor does `auto` on a tag."
        type: string
        default: auto
      retention-days:
        description: How long the results are kept. 0 is the repository's setting.
        type: number
        default: 0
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
      artifacts:
        description: Names or patterns of this run's artifacts, with commas or one a line. They hold
          the wheels, a torch built from source, and whatever else the tests need.
        type: string
        default: wheel-*
      runner:
        description: The labels of the runner, for shards that name none.
        type: string
        default: ubuntu-latest
      run-on-events:
        description: Events that start the tests, such as `push`. With no label either, all do.
        type: string
      run-on-label:
        description: Labels of a pull request, any of which starts the tests.
        type: string
      test-shards:
        description: Named shards. Each has a `name`, and may have its own `environment`, `command`,
          `files`, `requirements`, `extras`, `timeout` and `runner`.
        type: string
      test-shard-count:
        description: Split the test files into this many shards of equal duration.
        type: string
      python-version:
        description: The Python to test on.
        type: string
      torch-version:
        description: 'Torch versions to test on, each in turn: exact, a minor, a range, `latest`,
          `oldest`, `all` or `nightly`.'
        type: string
      variant:
        description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.'
        type: string
      companions:
        description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
        type: string
      test-command:
        description: A shell command to test with. `{project}` stands for the project's folder, and
          `{files}` for the test files.
        type: string
      smoke-test-script:
        description: A Python script in the project, run before the test command.
        type: string
      test-imports:
        description: Modules to import, or `none`.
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
        description: A script in the project, or a shell command, to run before the wheel is installed.
        type: string
      test-environment:
        description: Environment variables for the tests. `${NAME}` stands for a variable's value.
        type: string
      test-files:
        description: Globs or folders of test files in the project. A leading `!` leaves files out.
        type: string
      test-per-file:
        description: Run each test file in a process of its own.
        type: string
      test-reruns:
        description: How many times to retry failed tests. A test that then passes is reported as
          flaky.
        type: string
      test-timeout:
        description: How long a shard's tests may take, such as `90s` or `20m`. `0` is no limit.
        type: string
      test-secret-file-variable:
        description: The variable that gives the tests the path of the file holding `test-secret`.
        type: string
      test-skip-libraries:
        description: Globs of shared objects in the wheel that are not meant to load on this machine.
        type: string
      test-extras:
        description: The wheel's extras to install.
        type: string
      test-coverage:
        description: Measure which Python lines run, with the project's settings of coverage.py.
        type: string
      # generated: end
    secrets:
      test-secret:
        description: Text that the tests get as a private file.
      test-secret-variables:
        description: "`NAME=value` lines, which the tests get as masked variables."
      repository-token:
        description: A token that reads the repository and its submodules, if they are private.
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
    outputs:
      ran:
        description: "`false` if neither the event nor a label started the tests."
        value: ${{ jobs.plan-tests.outputs.ran }}
      passed:
        description: How many tests passed at once.
        value: ${{ jobs.report-tests.outputs.passed }}
      flaky:
        description: How many passed only on a rerun.
        value: ${{ jobs.report-tests.outputs.flaky }}
      coverage:
        description: The percentage of lines that ran in any shard, if it was measured.
        value: ${{ jobs.report-tests.outputs.coverage }}

permissions: {}

jobs:
  plan-tests:
    name: plan
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      count: ${{ steps.plan.outputs.count }}
      ran: ${{ steps.plan.outputs.count > 0 }}
      artifact-pattern: ${{ steps.plan.outputs.artifact-pattern }}
      needs-durations: ${{ steps.plan.outputs.needs-durations }}
      has-durations: ${{ steps.durations.outputs.cache-matched-key != '' }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - id: plan
        name: Plan the shards
        uses: $/actions/plan-tests
        with:
          run-name: ${{ inputs.name }}
          # generated: begin plan
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          artifacts: ${{ inputs.artifacts }}
          runner: ${{ inputs.runner }}
          run-on-events: ${{ inputs.run-on-events }}
          run-on-label: ${{ inputs.run-on-label }}
          test-shards: ${{ inputs.test-shards }}
          test-shard-count: ${{ inputs.test-shard-count }}
          # generated: end
      - id: durations
        name: Restore the durations of the last run
        if: steps.plan.outputs.needs-durations == 'true'
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/results/durations.json
          key: torchship-durations:${{ inputs.name }}:${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: "torchship-durations:${{ inputs.name }}:"
      # If each shard asked the cache, they could get different durations, and miss a file.
      - name: Hand the same durations to every shard
        if: steps.durations.outputs.cache-matched-key != ''
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: test-durations-${{ inputs.name }}
          path: ${{ runner.temp }}/results/durations.json
          if-no-files-found: error
          retention-days: 30
          overwrite: true

  shard:
    name: test ${{ matrix.shard }}
    needs: plan-tests
    if: needs.plan-tests.outputs.count > 0
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan-tests.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    container:
      image: ${{ inputs.container }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ inputs.container-options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ inputs.timeout-minutes }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          token: ${{ secrets.repository-token || github.token }}
          persist-credentials: false
      - name: Download the wheels
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ needs.plan-tests.outputs.artifact-pattern }}
          path: ${{ runner.temp }}/artifacts
      - name: Download the durations
        if: needs.plan-tests.outputs.has-durations == 'true'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: test-durations-${{ inputs.name }}
          path: ${{ runner.temp }}
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
          ec2: ${{ inputs.ec2-report }}
      - id: data
        name: Plan the cache of test data
        uses: $/actions/plan-test-cache
        with:
          cache: ${{ inputs.cache }}
          name: ${{ inputs.name }}
          shard: ${{ matrix.shard }}
          test-cache-dir: ${{ runner.temp }}/test-data
          # generated: begin data
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          # generated: end
      - id: restored
        name: Restore the test data
        if: steps.data.outputs.key != ''
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.data.outputs.path }}
          key: ${{ steps.data.outputs.key }}
          restore-keys: ${{ steps.data.outputs.key }}
      - id: test
        name: Install and test
        uses: $/actions/test-wheel
        with:
          wheels: ${{ runner.temp }}/artifacts
          test-artifacts: ${{ runner.temp }}/artifacts
          prefix: ${{ runner.temp }}/environment
          shard: ${{ matrix.shard }}
          test-durations: ${{ needs.plan-tests.outputs.has-durations == 'true' && format('{0}/durations.json', runner.temp) || '' }}
          test-results-dir: ${{ runner.temp }}/results
          test-cache-dir: ${{ runner.temp }}/test-data
          test-secret: ${{ secrets.test-secret }}
          test-secret-variables: ${{ secrets.test-secret-variables }}
          # generated: begin test
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          python-version: ${{ inputs.python-version }}
          torch-version: ${{ inputs.torch-version }}
          variant: ${{ inputs.variant }}
          companions: ${{ inputs.companions }}
          test-command: ${{ inputs.test-command }}
          smoke-test-script: ${{ inputs.smoke-test-script }}
          test-imports: ${{ inputs.test-imports }}
          test-requirements: ${{ inputs.test-requirements }}
          test-requirements-files: ${{ inputs.test-requirements-files }}
          test-packages: ${{ inputs.test-packages }}
          before-test: ${{ inputs.before-test }}
          test-environment: ${{ inputs.test-environment }}
          test-files: ${{ inputs.test-files }}
          test-per-file: ${{ inputs.test-per-file }}
          test-reruns: ${{ inputs.test-reruns }}
          test-timeout: ${{ inputs.test-timeout }}
          test-secret-file-variable: ${{ inputs.test-secret-file-variable }}
          test-skip-libraries: ${{ inputs.test-skip-libraries }}
          test-extras: ${{ inputs.test-extras }}
          test-coverage: ${{ inputs.test-coverage }}
          test-shards: ${{ inputs.test-shards }}
          test-shard-count: ${{ inputs.test-shard-count }}
          # generated: end
      # There is a digest only once the tests have passed and their secrets are out of the data.
      - name: Save the test data, if it changed
        if: steps.data.outputs.key != '' && steps.test.outputs.test-cache-digest != '' && !endsWith(steps.restored.outputs.cache-matched-key, steps.test.outputs.test-cache-digest)
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.data.outputs.path }}
          key: ${{ steps.data.outputs.key }}${{ steps.test.outputs.test-cache-digest }}
      - name: Report on the environment
        if: failure() && steps.test.outcome == 'failure'
        uses: $/actions/system-info
        with:
          prefix: ${{ runner.temp }}/environment
      - name: Upload the results
        if: ${{ !cancelled() && steps.test.outcome != 'skipped' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: test-results-${{ inputs.name }}.shard-${{ github.run_attempt == '1' && matrix.number || format('{0}.attempt-{1}', matrix.number, github.run_attempt) }}
          path: ${{ runner.temp }}/results
          include-hidden-files: true
          retention-days: ${{ inputs.retention-days }}

  report-tests:
    name: report
    needs: [plan-tests, shard]
    # A required check that is skipped counts as passed.
    if: always() && (needs.plan-tests.result != 'success' || !startsWith(needs.plan-tests.outputs.count, '0'))
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      passed: ${{ steps.report.outputs.passed }}
      flaky: ${{ steps.report.outputs.flaky }}
      coverage: ${{ steps.report.outputs.coverage }}
    steps:
      - name: Fail if the plan did
        if: needs.plan-tests.result != 'success'
        run: |
          echo "::error::No test ran, because the job plan failed or was cancelled. See that job."
          exit 1
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: test-results-${{ inputs.name }}.shard-*
          path: ${{ runner.temp }}/shards
      - id: report
        name: Merge the results
        uses: $/actions/report-tests
        with:
          results: ${{ runner.temp }}/shards
          output-dir: ${{ runner.temp }}/results
          expected: ${{ needs.plan-tests.outputs.count }}
      - name: Fail if a shard's job did
        if: needs.shard.result != 'success'
        run: |
          echo "::error::A shard's job failed or was cancelled outside its tests. See that job."
          exit 1
      - name: Keep the durations for the next run
        if: needs.plan-tests.outputs.needs-durations == 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/results/durations.json
          key: torchship-durations:${{ inputs.name }}:${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the merged results
        if: ${{ !cancelled() && steps.report.outcome != 'skipped' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: test-results-${{ inputs.name }}
          path: ${{ runner.temp }}/results
          retention-days: ${{ inputs.retention-days }}
          overwrite: true
