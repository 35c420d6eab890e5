name: Build and test wheels
on:
  workflow_call:
    inputs:
      name:
        description: Tells this call from others for the same project. It is part of the artifacts' names.
        type: string
      repository:
        description: The repository to build, if it is not the caller.
        type: string
      ref:
        description: The ref to build, if it is not the event's.
        type: string
      release:
        description: >-
          Build an earlier release in place of `ref`: a tag, or `latest` for the highest that is no
          pre-release. A schedule then publishes to that release, not a nightly.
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
      sibling-artifacts:
        description: >-
          A pattern for this run's artifacts that hold the wheels of the release's other packages,
          such as the output `artifacts` of an earlier call.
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
        description: Python versions, such as `3.12` or the free-threaded `3.14t`.
        type: string
      torch-version:
        description: 'Torch versions: exact (`2.13.0`), a minor''s newest (`2.13`), the newest in
          a range (`>=2.12,<2.14`), `latest`, `oldest`, `all` (each minor) or `nightly`. With a variant,
          as in `2.12+cu126`, an entry is for that variant alone.'
        type: string
      torch-channel:
        description: 'Which of torch''s builds to take. Choices: `release`, `test`, `nightly`.'
        type: string
      variant:
        description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.'
        type: string
      compiler:
        description: '`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine''s
          own, which macOS and Windows always take; `none`.'
        type: string
      platform:
        description: '`linux-x86_64`, `linux-aarch64`, `macos-arm64` and `windows-x86_64`.'
        type: string
      companions:
        description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
        type: string
      build-once:
        description: 'Build one wheel for many cells, and test it on each. The value says what kind
          of wheel it is. Choices: `pure`, `abi3`, `any-python`, `stable-abi`, `any-variant`, `cuda-major`.'
        type: string
      merge:
        description: 'Merge the builds for each minor of torch, or for the CPU and each CUDA major,
          into one wheel that picks its build on import. Choices: `torch`, `cuda`.'
        type: string
      include:
        description: Keep only the cells that match one of these rules.
        type: string
      exclude:
        description: Drop the cells that match one of these rules.
        type: string
      overrides:
        description: Override settings for the cells that match a `select` rule. In a flag or an input,
          write the tables as YAML or JSON.
        type: string
      runner:
        description: The labels of the runner that builds. With several systems, it is Linux's.
        type: string
      container:
        description: The image to build in, on Linux.
        type: string
      container-options:
        description: Docker's options for `container`.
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
        description: Docker's options for `test-container`, such as `--gpus all`.
        type: string
      test-job-timeout:
        description: The minutes that a test job may take.
        type: string
      package-version:
        description: Override the version of every wheel, whatever the event.
        type: string
      distribution-name:
        description: The wheels' name. `{variant}` stands for the cell's variant.
        type: string
      nightly-name:
        description: The wheels' name on the nightly channel, such as `library-nightly-{variant}`.
        type: string
      nightly-version:
        description: 'A nightly''s version: the project''s with `.dev` and the date, or the date alone.
          Choices: `dev`, `date`.'
        type: string
      local-label:
        description: The part of the version after `+`. `variant` gives `cu130`, and `torch` gives
          `cu130.torch2.13`. A template such as `pt{torch_major}{torch_minor}{variant}` gives your
          own. PyPI needs `none`.
        type: string
      publish:
        description: Mark this run for publishing as a nightly, even if its event does not publish.
        type: boolean
        default: false
      missing-from:
        description: 'Plan only the wheels that this index lacks: an address, a folder or `pypi`.'
        type: string
      compile-shards:
        description: How many jobs of `wheels.yml` compile a cell's files ahead of the builds, once
          for all Pythons. With `0`, each build job compiles its own files.
        type: string
      sdist:
        description: Make a source distribution too, and build one cell's wheel from it.
        type: boolean
        default: false
      packages:
        description: More conda packages, such as `openblas` or `cmake>=3.30`.
        type: string
      build-requirements:
        description: Python packages to install for the build, besides those the project declares.
        type: string
      requirements-files:
        description: Requirements files to install for the build.
        type: string
      config-settings:
        description: Settings for the backend, as `KEY=VALUE`. A key may repeat.
        type: string
      environment:
        description: Environment variables for the build and its scripts. `${NAME}` stands for a variable's
          value.
        type: string
      pre-script:
        description: A script in the project, or a shell command, to run first.
        type: string
      secret-file-variable:
        description: The variable that gives the build the path of the file holding `build-secret`.
        type: string
      allow-failure:
        description: Rules for the cells that may fail without failing the run, such as `torch_version:nightly`.
          Their wheels are never published.
        type: string
      test-variant:
        description: More variants of torch to test each wheel on. They add no wheel, and change no
          wheel's name.
        type: string
      test-requirements:
        description: Python packages that the tests need.
        type: string
      test-requirements-files:
        description: Requirements files to install for the tests.
        type: string
      cuda-architectures:
        description: GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest`
          are the ends of torch's own list for each variant.
        type: string
      test-shards:
        description: Named shards. Each has a `name`, and may have its own `environment`, `command`,
          `files`, `requirements`, `extras`, `timeout` and `runner`.
        type: string
      test-shard-count:
        description: Split the test files into this many shards of equal duration.
        type: string
      build-command:
        description: A shell command to build with. It must leave one wheel in `dist` or in `$TORCHSHIP_WHEEL_DIR`.
        type: string
      post-script:
        description: A script or shell command to run on the finished wheel, `$TORCHSHIP_WHEEL`.
        type: string
      in-place:
        description: Build in the checkout itself, not in a copy.
        type: boolean
        default: false
      keep-files:
        description: Globs of other files the build makes, such as test programs. They are packed,
          with their modes, into a tar file beside the wheel.
        type: string
      required-symbols:
        description: Symbols that the wheel's binaries must export, such as `mylib::add`.
        type: string
      compiler-cache-url:
        description: 'A remote compiler cache: an `https`, `http`, `redis` or `file` address. Pull
          requests only read it.'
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
        type: boolean
        default: false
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
      test-dependencies:
        description: 'Which versions of the wheel''s own requirements to test with. `lowest` tries
          their lower bounds. Choices: `newest`, `lowest`.'
        type: string
      test-editable:
        description: Run the tests on an editable install of the project. The wheel is still imported
          first.
        type: boolean
        default: false
      test-coverage:
        description: Measure which Python lines run, with the project's settings of coverage.py.
        type: boolean
        default: false
      # generated: end
    secrets:
      build-secret:
        description: Text that the build gets as a private file.
      test-secret:
        description: Text that the tests get as a private file.
      test-secret-variables:
        description: "`NAME=value` lines, which the tests get as masked variables."
      compiler-cache-password:
        description: The password or token for `compiler-cache-url`.
      repository-token:
        description: A token that reads `repository` and its submodules, if they are private.
      registry-user:
        description: The user name for the registry of a private container image.
      registry-password:
        description: Its password or token.
    outputs:
      matrix:
        description: The rows that were built, for publish.yml.
        value: ${{ startsWith(jobs.plan.outputs.matrix, '"') && fromJSON(jobs.plan.outputs.matrix) || jobs.plan.outputs.matrix }}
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
      coverage:
        description: The percentage of lines that ran in any cell, with `test-coverage`.
        value: ${{ jobs.gate.outputs.coverage }}
      coverage-artifact:
        description: The artifact with `coverage.lcov`, which holds the coverage of all cells.
        value: ${{ jobs.gate.outputs.coverage-artifact }}

permissions: {}

jobs:
  # GitHub drops an output that holds a line of a secret, such as a key file's `{`. Such a matrix is
  # therefore handed on as an escaped string, which starts with a quote.
  plan:
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      count: ${{ steps.plan.outputs.count }}
      compile-matrix: ${{ steps.plan.outputs.compile-matrix }}
      compile-count: ${{ steps.plan.outputs.compile-count }}
      merge-matrix: ${{ steps.plan.outputs.merge-matrix }}
      merge-count: ${{ steps.plan.outputs.merge-count }}
      test-matrix: ${{ steps.plan.outputs.test-matrix }}
      test-count: ${{ steps.plan.outputs.test-count }}
      version: ${{ steps.plan.outputs.version }}
      channel: ${{ steps.plan.outputs.channel }}
      publish: ${{ steps.plan.outputs.publish }}
      fetch-depth: ${{ steps.plan.outputs.fetch-depth }}
      commit: ${{ steps.release.outputs.commit || steps.checkout.outputs.commit }}
      built: ${{ steps.upload.outcome == 'success' }}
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
          # The plan fetches the others itself, and only if it must ask the backend.
          submodules: ${{ secrets.repository-token && inputs.submodules || false }}
          persist-credentials: false
      - id: release
        name: Find the release
        if: inputs.release != ''
        uses: $/actions/find-release
        with:
          release: ${{ inputs.release }}
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
      - name: Check out the release
        if: inputs.release != ''
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ steps.release.outputs.commit }}
          token: ${{ secrets.repository-token || github.token }}
          fetch-depth: 0
          filter: blob:none
          # The plan fetches the others itself, and only if it must ask the backend.
          submodules: ${{ secrets.repository-token && inputs.submodules || false }}
          persist-credentials: false
      - name: Download torch
        if: inputs.torch-artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.torch-artifact }}
          path: ${{ runner.temp }}/torch
      - name: Download the siblings' wheels
        if: inputs.sibling-artifacts != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.sibling-artifacts }}
          path: ${{ runner.temp }}/siblings
      - id: plan
        name: Plan the cells
        uses: $/actions/generate-matrix
        env:
          # As checkout does for the builds, for submodules with an SSH address.
          GIT_CONFIG_COUNT: "1"
          GIT_CONFIG_KEY_0: url.https://github.com/.insteadOf
          GIT_CONFIG_VALUE_0: "git@github.com:"
        with:
          complete: ${{ inputs.matrix }}
          run-name: ${{ inputs.name }}
          release: ${{ steps.release.outputs.tag }}
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          sibling-wheels: ${{ inputs.sibling-artifacts && format('{0}/siblings', runner.temp) }}
          build-secret: ${{ secrets.build-secret }}
          escape-matrices: true
          build-on: ${{ inputs.plan-runner }}
          # generated: begin plan
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
          python-version: ${{ inputs.python-version }}
          torch-version: ${{ inputs.torch-version }}
          torch-channel: ${{ inputs.torch-channel }}
          variant: ${{ inputs.variant }}
          compiler: ${{ inputs.compiler }}
          platform: ${{ inputs.platform }}
          companions: ${{ inputs.companions }}
          build-once: ${{ inputs.build-once }}
          merge: ${{ inputs.merge }}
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
          missing-from: ${{ inputs.missing-from }}
          compile-shards: ${{ inputs.compile-shards }}
          sdist: ${{ inputs.sdist || '' }}
          packages: ${{ inputs.packages }}
          build-requirements: ${{ inputs.build-requirements }}
          requirements-files: ${{ inputs.requirements-files }}
          config-settings: ${{ inputs.config-settings }}
          environment: ${{ inputs.environment }}
          pre-script: ${{ inputs.pre-script }}
          secret-file-variable: ${{ inputs.secret-file-variable }}
          allow-failure: ${{ inputs.allow-failure }}
          test-variant: ${{ inputs.test-variant }}
          test-requirements: ${{ inputs.test-requirements }}
          test-requirements-files: ${{ inputs.test-requirements-files }}
          cuda-architectures: ${{ inputs.cuda-architectures }}
          test-shards: ${{ inputs.test-shards }}
          test-shard-count: ${{ inputs.test-shard-count }}
          # generated: end
      # A pure library's pull request is built here, which spares it the wait for one more runner.
      # If that fails or takes long, the job `build` does it again, and reports.
      - if: steps.plan.outputs.build-here != ''
        uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
      - name: Check out as a build does
        if: steps.plan.outputs.build-here != ''
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository || inputs.release) && (steps.release.outputs.commit || steps.checkout.outputs.commit) }}
          fetch-depth: ${{ steps.plan.outputs.fetch-depth }}
          token: ${{ secrets.repository-token || github.token }}
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - id: build
        name: Build and audit a pure wheel
        if: steps.plan.outputs.build-here != ''
        continue-on-error: true
        timeout-minutes: 10
        uses: $/actions/wheels
        with:
          cell: ${{ steps.plan.outputs.build-here }}
          test: false
          output-dir: ${{ runner.temp }}/wheels
          compiler-cache: false
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          sibling-wheels: ${{ inputs.sibling-artifacts && format('{0}/siblings', runner.temp) }}
          build-secret: ${{ secrets.build-secret }}
          # generated: begin pure
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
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
          compiler-cache-url: ${{ inputs.compiler-cache-url }}
          # generated: end
      - id: upload
        name: Upload the wheel
        if: steps.build.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ fromJSON(steps.plan.outputs.build-here).artifact_name }}
          path: ${{ runner.temp }}/wheels
          if-no-files-found: error
          compression-level: 0
          retention-days: ${{ inputs.retention-days }}
          overwrite: ${{ github.run_attempt != '1' }}
      - id: record
        name: Record the result
        if: steps.upload.outcome == 'success'
        uses: $/actions/record-cell
        with:
          cell: ${{ steps.plan.outputs.build-here }}
          stage: build
          wheels-dir: ${{ runner.temp }}/wheels
          output-dir: ${{ runner.temp }}/record
      - name: Hand the result to the gate
        if: steps.record.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.record.outputs.artifact }}
          path: ${{ steps.record.outputs.file }}
          retention-days: 30
          overwrite: true

  # What these jobs leave undone, the builds do. So their failure fails nothing else.
  compile:
    # GitHub lists a skipped job under its name as written, and this one is mostly skipped.
    needs: plan
    if: needs.plan.outputs.compile-count > 0
    continue-on-error: true
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(startsWith(needs.plan.outputs.compile-matrix, '"') && fromJSON(needs.plan.outputs.compile-matrix) || needs.plan.outputs.compile-matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ matrix.timeout }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository || inputs.release) && needs.plan.outputs.commit }}
          fetch-depth: ${{ needs.plan.outputs.fetch-depth }}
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
      - name: Download the siblings' wheels
        if: inputs.sibling-artifacts != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.sibling-artifacts }}
          path: ${{ runner.temp }}/siblings
      - id: cache
        uses: $/actions/restore-cache
        with:
          cache: ${{ inputs.cache }}
          name: ${{ inputs.name }}
          cell: ${{ toJSON(matrix) }}
      - name: Download the objects of earlier attempts
        if: github.run_attempt != '1'
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ steps.cache.outputs.objects }}--shard-${{ matrix.compile_number }}-*
          path: ${{ runner.temp }}/objects/earlier
      - id: compile
        name: Compile this shard
        uses: $/actions/wheels
        with:
          cell: ${{ toJSON(matrix) }}
          compile-shard: ${{ matrix.compile_shard }}
          objects-dir: ${{ runner.temp }}/objects
          prefix: ${{ runner.temp }}/environment
          compiler-cache: ${{ steps.cache.outputs.compiler-cache }}
          compiler-cache-password: ${{ secrets.compiler-cache-password }}
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          sibling-wheels: ${{ inputs.sibling-artifacts && format('{0}/siblings', runner.temp) }}
          build-secret: ${{ secrets.build-secret }}
          # generated: begin compile
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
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
          compiler-cache-url: ${{ inputs.compiler-cache-url }}
          # generated: end
      - name: Hand the objects on
        if: always() && steps.cache.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.cache.outputs.objects }}--shard-${{ matrix.compile_number }}-py${{ matrix.python_version }}.attempt-${{ github.run_attempt }}
          path: |
            ${{ runner.temp }}/objects
            !${{ runner.temp }}/objects/earlier
            !${{ runner.temp }}/objects/common
          if-no-files-found: ignore
          compression-level: 0
          retention-days: 7
          overwrite: true
      - name: Hand on the objects that other torches and CUDAs need too
        if: always() && steps.cache.outcome == 'success' && matrix.compile_peers
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.cache.outputs.common-objects }}--job-${{ strategy.job-index }}.attempt-${{ github.run_attempt }}
          path: ${{ runner.temp }}/objects/common
          if-no-files-found: ignore
          compression-level: 0
          retention-days: 7
          overwrite: true

  build:
    name: build ${{ matrix.name }}
    needs: [plan, compile]
    if: ${{ !cancelled() && needs.plan.outputs.count > 0 && needs.plan.outputs.built != 'true' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(startsWith(needs.plan.outputs.matrix, '"') && fromJSON(needs.plan.outputs.matrix) || needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ matrix.timeout }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository || inputs.release) && needs.plan.outputs.commit }}
          fetch-depth: ${{ needs.plan.outputs.fetch-depth }}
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
      - name: Download the siblings' wheels
        if: inputs.sibling-artifacts != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.sibling-artifacts }}
          path: ${{ runner.temp }}/siblings
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
      - id: cache
        uses: $/actions/restore-cache
        with:
          cache: ${{ inputs.cache }}
          name: ${{ inputs.name }}
          cell: ${{ toJSON(matrix) }}
      - name: Download the objects of the shards and of earlier attempts
        if: needs.plan.outputs.compile-count > 0 || github.run_attempt != '1'
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ steps.cache.outputs.objects }}--*
          path: ${{ runner.temp }}/objects/earlier
      - name: Download the objects that torches and CUDAs have in common
        if: needs.plan.outputs.compile-count > 1
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ steps.cache.outputs.common-objects }}--*
          path: ${{ runner.temp }}/objects/earlier/common
      - id: build
        name: Build and audit
        continue-on-error: ${{ matrix.allow_failure == true }}
        uses: $/actions/wheels
        with:
          cell: ${{ toJSON(matrix) }}
          test: false
          prefix: ${{ runner.temp }}/environment
          prefix-if-needed: true
          output-dir: ${{ runner.temp }}/wheels
          lock-report: ${{ runner.temp }}/reports/lock.json
          objects-dir: ${{ runner.temp }}/objects
          compiler-cache: ${{ steps.cache.outputs.compiler-cache }}
          compiler-cache-password: ${{ secrets.compiler-cache-password }}
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          sibling-wheels: ${{ inputs.sibling-artifacts && format('{0}/siblings', runner.temp) }}
          build-secret: ${{ secrets.build-secret }}
          # generated: begin build
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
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
          compiler-cache-url: ${{ inputs.compiler-cache-url }}
          # generated: end
      - name: Keep the objects for a second attempt
        if: always() && steps.build.outcome != 'success' && steps.cache.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.cache.outputs.objects }}--py${{ matrix.python_version }}.attempt-${{ github.run_attempt }}
          path: |
            ${{ runner.temp }}/objects
            !${{ runner.temp }}/objects/earlier
          if-no-files-found: ignore
          compression-level: 0
          retention-days: 7
          overwrite: true
      - name: Report on the environment
        if: failure() || steps.build.outcome == 'failure'
        uses: $/actions/system-info
        with:
          prefix: ${{ runner.temp }}/environment
      - name: Upload the reports
        if: failure() || steps.build.outcome == 'failure'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/reports
          if-no-files-found: ignore
          overwrite: true
      - name: Upload the wheel
        if: steps.build.outcome == 'success'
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
          status: ${{ job.status == 'success' && steps.build.outcome == 'failure' && 'failure' || job.status }}
          failed: ${{ steps.build.outputs.failed }}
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

  merge:
    needs: [plan, build]
    # A wheel that lacks a part must not come to be.
    if: ${{ !cancelled() && needs.plan.outputs.merge-count > 0 && needs.build.result == 'success' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(startsWith(needs.plan.outputs.merge-matrix, '"') && fromJSON(needs.plan.outputs.merge-matrix) || needs.plan.outputs.merge-matrix) }}
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 30
    permissions: {}
    steps:
      - name: Download the parts
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ matrix.parts }}
          path: ${{ runner.temp }}/parts
      - name: Merge and audit
        uses: $/actions/merge-wheels
        with:
          wheels: ${{ runner.temp }}/parts
          output-dir: ${{ runner.temp }}/wheels
          label: ${{ matrix.local_label }}
          max-file-size: ${{ matrix.max_file_size }}
          settings: ${{ inputs.settings }}
      - name: Keep the source distribution with the wheel
        run: find "$RUNNER_TEMP/parts" -name '*.tar.gz' -exec mv {} "$RUNNER_TEMP/wheels" ';'
        shell: bash
      - name: Upload the wheel
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/wheels
          if-no-files-found: error
          compression-level: 0
          retention-days: ${{ inputs.retention-days }}
          overwrite: ${{ github.run_attempt != '1' }}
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
    name: test ${{ matrix.name }}${{ matrix.shard && format(' ({0})', matrix.shard) || '' }}
    needs: [plan, build, merge]
    # One failed build must not keep the other wheels from being tested.
    if: ${{ !cancelled() && inputs.test && needs.plan.outputs.test-count > 0 }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(startsWith(needs.plan.outputs.test-matrix, '"') && fromJSON(needs.plan.outputs.test-matrix) || needs.plan.outputs.test-matrix) }}
    runs-on: ${{ matrix.validation_runner }}
    container:
      image: ${{ matrix.container_image }} # zizmor: ignore[unpinned-images] the caller's choice
      options: ${{ matrix.container_options }}
      # GitHub refuses empty credentials, so they are one expression.
      credentials: ${{ fromJSON(secrets.registry-password && format('{{"username":{0},"password":{1}}}', toJSON(secrets.registry-user), toJSON(secrets.registry-password)) || '{}') }}
    timeout-minutes: ${{ matrix.timeout }}
    permissions:
      contents: read
    steps:
      - uses: $/actions/prepare-host
        with:
          lfs: ${{ inputs.lfs }}
          job-timeout: ${{ matrix.timeout }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.repository || github.repository }}
          ref: ${{ (inputs.ref || inputs.repository || inputs.release) && needs.plan.outputs.commit }}
          token: ${{ secrets.repository-token || github.token }}
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - id: wheel
        name: Download the wheel
        continue-on-error: ${{ matrix.allow_failure == true }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ matrix.artifact_name }}
          path: ${{ runner.temp }}/wheels
      - name: Say why there is no wheel
        if: failure() && steps.wheel.outcome == 'failure' && (needs.build.result != 'success' || needs.merge.result == 'failure')
        run: echo "::error::There is no wheel to test, because its build failed. See that job."
      - name: Download torch
        if: inputs.torch-artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ inputs.torch-artifact }}
          path: ${{ runner.temp }}/torch
      - name: Download the siblings' wheels
        if: inputs.sibling-artifacts != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ inputs.sibling-artifacts }}
          path: ${{ runner.temp }}/siblings
      - name: Report on the machine
        uses: $/actions/system-info
        with:
          torch: false
          ec2: ${{ inputs.ec2-report }}
      - id: data
        name: Plan the cache of test data
        if: steps.wheel.outcome == 'success'
        uses: $/actions/plan-test-cache
        with:
          cache: ${{ inputs.cache }}
          name: ${{ inputs.name }}
          cell: ${{ toJSON(matrix) }}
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
        if: steps.wheel.outcome == 'success'
        continue-on-error: ${{ matrix.allow_failure == true }}
        uses: $/actions/test-wheel
        with:
          wheels: ${{ runner.temp }}/wheels
          cell: ${{ toJSON(matrix) }}
          prefix: ${{ runner.temp }}/environment
          torch-wheels: ${{ inputs.torch-artifact && format('{0}/torch', runner.temp) }}
          sibling-wheels: ${{ inputs.sibling-artifacts && format('{0}/siblings', runner.temp) }}
          test-results-dir: ${{ runner.temp }}/reports
          test-cache-dir: ${{ runner.temp }}/test-data
          test-secret: ${{ secrets.test-secret }}
          test-secret-variables: ${{ secrets.test-secret-variables }}
          # generated: begin test
          directory: ${{ inputs.directory }}
          config: ${{ inputs.config }}
          settings: ${{ inputs.settings }}
          allow-plain-http: ${{ inputs.allow-plain-http }}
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
          test-dependencies: ${{ inputs.test-dependencies }}
          test-editable: ${{ inputs.test-editable || '' }}
          test-coverage: ${{ inputs.test-coverage || '' }}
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
        if: ${{ !cancelled() && steps.test.outcome == 'failure' }}
        uses: $/actions/system-info
        with:
          prefix: ${{ runner.temp }}/environment
      - name: Upload the reports
        if: failure() || steps.test.outcome == 'failure' || steps.test.outputs.kept-files == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.artifact_name }}-test-${{ strategy.job-index }}
          path: ${{ runner.temp }}/reports
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
      - id: record
        name: Record the result
        if: always()
        uses: $/actions/record-cell
        with:
          cell: ${{ toJSON(matrix) }}
          stage: test
          status: ${{ job.status == 'success' && (steps.wheel.outcome == 'failure' || steps.test.outcome == 'failure') && 'failure' || job.status }}
          results-dir: ${{ runner.temp }}/reports
          note: ${{ steps.test.outputs.flaky > 0 && format('{0} flaky', steps.test.outputs.flaky) || '' }}
          output-dir: ${{ runner.temp }}/record
      - name: Hand the result to the gate
        if: always() && steps.record.outcome == 'success'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.record.outputs.artifact }}
          path: ${{ steps.record.outputs.files }}
          retention-days: 30
          overwrite: true

  gate:
    needs: [plan, build, merge, test]
    # A required check that is skipped counts as passed.
    if: always()
    runs-on: ${{ inputs.plan-runner }}
    timeout-minutes: 10
    permissions: {}
    outputs:
      wheels: ${{ steps.gate.outputs.wheels }}
      artifacts: ${{ steps.gate.outputs.artifact-pattern }}
      coverage: ${{ steps.gate.outputs.coverage }}
      coverage-artifact: ${{ steps.gate.outputs.coverage-artifact }}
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
            merge=${{ needs.merge.result }}
            test=${{ needs.test.result }}
          # A plan is empty only when `missing-from` found nothing missing.
          allow-skipped: >-
            ${{ (startsWith(needs.plan.outputs.count, '0') || needs.plan.outputs.built == 'true') && 'build' || '' }}
            ${{ startsWith(needs.plan.outputs.merge-count, '0') && 'merge' || '' }}
            ${{ (startsWith(needs.plan.outputs.count, '0') || !inputs.test) && 'test' || '' }}
          expected: ${{ needs.plan.outputs.count > 0 && toJSON(fromJSON(startsWith(needs.plan.outputs.matrix, '"') && fromJSON(needs.plan.outputs.matrix) || needs.plan.outputs.matrix || '{"include":[]}').include.*.artifact_name) || '' }}
          records: ${{ runner.temp }}/records
          output-dir: ${{ runner.temp }}/coverage
      - name: Upload the coverage
        if: ${{ !cancelled() && steps.gate.outputs.coverage-artifact != '' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ steps.gate.outputs.coverage-artifact }}
          path: ${{ steps.gate.outputs.coverage-file }}
          retention-days: ${{ inputs.retention-days }}
