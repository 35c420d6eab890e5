# Generated from the option declarations by scripts/maintenance/generate.py.
name: torchship test-wheel
description: Install wheels and test them outside the source tree.
inputs:
  directory:
    description: 'The project''s folder, which holds its config and its tests. Default: `.`.'
  project:
    description: Another name for `directory`.
  wheels:
    description: Wheels, folders of them, or globs. A torch wheel among them is the torch to use.
  cell:
    description: A row of the matrix, which says exactly what Python and torch to test on.
  python-version:
    description: 'The Python to test on. Default: the wheel''s.'
  torch-version:
    description: 'Torch versions to test on, each in turn: exact, a minor, a range, `latest`, `oldest`,
      `all` or `nightly`. Default: the wheel''s.'
  torch-channel:
    description: 'Which of torch''s builds to take. Choices: `release`, `test`, `nightly`. Default: the
      wheel''s.'
  variant:
    description: '`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`. Default: the wheel''s.'
  test-command:
    description: 'A shell command to test with. `{project}` stands for the project''s folder, and `{files}`
      for the test files. Default: `python -m pytest {files}` if there are test files to run.'
  test-arguments:
    description: Arguments for the test command, one a line. On the command line, the words after `--`.
  smoke-test-script:
    description: A Python script in the project, run before the test command.
  test-requirements:
    description: Python packages that the tests need.
  test-requirements-files:
    description: Requirements files to install for the tests.
  test-extras:
    description: The wheel's extras to install.
  test-groups:
    description: Dependency groups of `pyproject.toml` to install for the tests.
  test-packages:
    description: Conda packages that the tests need.
  test-dependencies:
    description: 'Which versions of the wheel''s own requirements to test with. `lowest` tries their lower
      bounds. Choices: `newest`, `lowest`. Default: `newest`.'
  test-editable:
    description: 'Run the tests on an editable install of the project. The wheel is still imported first.
      Default: `false`.'
  before-test:
    description: A script in the project, or a shell command, to run before the wheel is installed.
  test-environment:
    description: Environment variables for the tests. `${NAME}` stands for a variable's value.
  test-timeout:
    description: 'How long a shard''s tests may take, such as `90s` or `20m`. `0` is no limit. Default:
      `1h`.'
  test-files:
    description: 'Globs or folders of test files in the project. A leading `!` leaves files out. Default:
      those in `tests` and `test`, where files are needed.'
  test-per-file:
    description: 'Run each test file in a process of its own. Default: `false`.'
  test-reruns:
    description: 'How many times to retry failed tests. A test that then passes is reported as flaky.
      Default: `0`.'
  test-coverage:
    description: 'Measure which Python lines run, with the project''s settings of coverage.py. Default:
      `false`.'
  test-require-gpu:
    description: 'Fail the test if torch sees no GPU. Default: on for a GPU variant that has a `test-runner`.'
  test-results-dir:
    description: Where to write JUnit results, coverage and durations.
  test-keep-files:
    description: Globs of files that the tests write, such as `coverage.xml`, to copy into `test-results-dir`.
  test-artifacts:
    description: 'Tar files or folders that the tests find under `$TORCHSHIP_TEST_ARTIFACTS`. Default:
      the tar files in the folders of wheels.'
  test-cache-variables:
    description: Variables, such as `HF_HOME`, that each give the tests a folder whose content is kept
      between runs.
  test-cache-dir:
    description: 'Where the folders of `test-cache-variables` are. Default: in the cache.'
  test-secret-variables:
    description: '`NAME=value` lines, which the tests get as masked variables.'
  test-secret-file-variable:
    description: The variable that gives the tests the path of the file holding `test-secret`.
  test-secret:
    description: Text that the tests get as a private file, which is removed afterwards.
  test-imports:
    description: 'Modules to import, or `none`. Default: the wheel''s top-level packages.'
  test-skip-libraries:
    description: Globs of shared objects in the wheel that are not meant to load on this machine.
  repair-exclude:
    description: Globs of more libraries that the wheel may need but should not bundle, such as `libmpi.so*`.
  test-shards:
    description: Named shards. Each has a `name`, and may have its own `environment`, `command`, `files`,
      `requirements`, `extras`, `timeout` and `runner`.
  test-shard-count:
    description: 'Split the test files into this many shards of equal duration. Default: `1`.'
  test-durations:
    description: The `durations.json` of an earlier run, to balance shards by.
  shard:
    description: 'The one shard to run: its name, its number, or `2/4` for the second of four. Default:
      all, in turn.'
  prefix:
    description: 'The environment to test in. It is made if it is missing. Default: a clean, temporary
      one.'
  name:
    description: The environment's name, in place of a prefix.
  torch-sources:
    description: 'Where to look for torch, in order of priority. Choices: `local`, `index`, `pypi`, `conda-forge`.
      Default: `local, index, pypi`, and outside CI then `conda-forge`.'
  torch-index-url:
    description: 'The official index or a mirror, laid out as `URL/[nightly/|test/]<variant>/`. Default:
      `https://download.pytorch.org/whl`.'
  torch-wheels:
    description: Wheels of torch and its companions, or folders of them. They come before those in `PIP_FIND_LINKS`
      and `UV_FIND_LINKS`.
  companions:
    description: Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.
  max-nightly-age:
    description: 'The age in days past which the newest nightly is stale. Default: `7`.'
  stale-nightly:
    description: 'What to do about a stale nightly. Choices: `warn`, `fail`, `allow`. Default: `warn`.'
  channels:
    description: 'Conda channels, by name or address, in order of priority. Default: `conda-forge`.'
  clean-cache:
    description: 'If the disk is too full for torch, first empty torchship''s cache of Python packages.
      Default: `false`.'
  sibling-wheels:
    description: Wheels of the release's other packages, or folders of them. Whatever requires such a
      package gets the wheel for its own cell, and never an index's.
  config:
    description: 'The config file. Default: `torchship.toml` or `pyproject.toml` in the project.'
  settings:
    description: Any config, as the text of a `torchship.toml`. It overrides the file, key by key.
  cache-dir:
    description: 'Where downloads, environments and compiler output are kept. Default: `~/.cache/torchship`.'
  offline:
    description: 'Use only the cache and local files. Default: `false`.'
  verbose:
    description: 'Print the output of every tool, as in GitHub Actions. Default: `false`.'
  allow-plain-http:
    description: Hosts that may be sent a password or token over `http://`.
  working-directory:
    description: The folder to run in.
    default: .
outputs:
  passed:
    description: How many tests passed at once. Each library and import counts as one.
    value: ${{ steps.torchship.outputs.passed }}
  passed-loads:
    description: How many of those are libraries that loaded.
    value: ${{ steps.torchship.outputs.passed-loads }}
  passed-imports:
    description: How many of those are packages that imported.
    value: ${{ steps.torchship.outputs.passed-imports }}
  passed-tests:
    description: How many of those are the library's own tests.
    value: ${{ steps.torchship.outputs.passed-tests }}
  failed:
    description: How many failed.
    value: ${{ steps.torchship.outputs.failed }}
  flaky:
    description: How many passed only on a rerun.
    value: ${{ steps.torchship.outputs.flaky }}
  skipped:
    description: How many could not run.
    value: ${{ steps.torchship.outputs.skipped }}
  coverage:
    description: The percentage of lines that ran, if it was measured.
    value: ${{ steps.torchship.outputs.coverage }}
  torch-version:
    description: The torch that they ran on.
    value: ${{ steps.torchship.outputs.torch-version }}
  results-dir:
    description: The folder of results, if one was named.
    value: ${{ steps.torchship.outputs.results-dir }}
  kept-files:
    description: Whether `test-results-dir` has files of `test-keep-files`.
    value: ${{ steps.torchship.outputs.kept-files }}
  test-cache-digest:
    description: After a pass, a text that changes with the data in `test-cache-dir`. Empty if there is
      none.
    value: ${{ steps.torchship.outputs.test-cache-digest }}
runs:
  using: composite
  steps:
  - id: torchship
    shell: sh
    working-directory: ${{ inputs.working-directory }}
    env:
      TORCHSHIP_INPUT_DIRECTORY: ${{ inputs.directory }}
      TORCHSHIP_INPUT_PROJECT: ${{ inputs.project }}
      TORCHSHIP_INPUT_WHEELS: ${{ inputs.wheels }}
      TORCHSHIP_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      TORCHSHIP_INPUT_TORCH_VERSION: ${{ inputs.torch-version }}
      TORCHSHIP_INPUT_TORCH_CHANNEL: ${{ inputs.torch-channel }}
      TORCHSHIP_INPUT_VARIANT: ${{ inputs.variant }}
      TORCHSHIP_INPUT_TEST_COMMAND: ${{ inputs.test-command }}
      TORCHSHIP_INPUT_TEST_ARGUMENTS: ${{ inputs.test-arguments }}
      TORCHSHIP_INPUT_SMOKE_TEST_SCRIPT: ${{ inputs.smoke-test-script }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS: ${{ inputs.test-requirements }}
      TORCHSHIP_INPUT_TEST_REQUIREMENTS_FILES: ${{ inputs.test-requirements-files }}
      TORCHSHIP_INPUT_TEST_EXTRAS: ${{ inputs.test-extras }}
      TORCHSHIP_INPUT_TEST_GROUPS: ${{ inputs.test-groups }}
      TORCHSHIP_INPUT_TEST_PACKAGES: ${{ inputs.test-packages }}
      TORCHSHIP_INPUT_TEST_DEPENDENCIES: ${{ inputs.test-dependencies }}
      TORCHSHIP_INPUT_TEST_EDITABLE: ${{ inputs.test-editable }}
      TORCHSHIP_INPUT_BEFORE_TEST: ${{ inputs.before-test }}
      TORCHSHIP_INPUT_TEST_ENVIRONMENT: ${{ inputs.test-environment }}
      TORCHSHIP_INPUT_TEST_TIMEOUT: ${{ inputs.test-timeout }}
      TORCHSHIP_INPUT_TEST_FILES: ${{ inputs.test-files }}
      TORCHSHIP_INPUT_TEST_PER_FILE: ${{ inputs.test-per-file }}
      TORCHSHIP_INPUT_TEST_RERUNS: ${{ inputs.test-reruns }}
      TORCHSHIP_INPUT_TEST_COVERAGE: ${{ inputs.test-coverage }}
      TORCHSHIP_INPUT_TEST_REQUIRE_GPU: ${{ inputs.test-require-gpu }}
      TORCHSHIP_INPUT_TEST_RESULTS_DIR: ${{ inputs.test-results-dir }}
      TORCHSHIP_INPUT_TEST_KEEP_FILES: ${{ inputs.test-keep-files }}
      TORCHSHIP_INPUT_TEST_ARTIFACTS: ${{ inputs.test-artifacts }}
      TORCHSHIP_INPUT_TEST_CACHE_VARIABLES: ${{ inputs.test-cache-variables }}
      TORCHSHIP_INPUT_TEST_CACHE_DIR: ${{ inputs.test-cache-dir }}
      TORCHSHIP_INPUT_TEST_SECRET_VARIABLES: ${{ inputs.test-secret-variables }}
      TORCHSHIP_INPUT_TEST_SECRET_FILE_VARIABLE: ${{ inputs.test-secret-file-variable }}
      TORCHSHIP_INPUT_TEST_SECRET: ${{ inputs.test-secret }}
      TORCHSHIP_INPUT_TEST_IMPORTS: ${{ inputs.test-imports }}
      TORCHSHIP_INPUT_TEST_SKIP_LIBRARIES: ${{ inputs.test-skip-libraries }}
      TORCHSHIP_INPUT_REPAIR_EXCLUDE: ${{ inputs.repair-exclude }}
      TORCHSHIP_INPUT_TEST_SHARDS: ${{ inputs.test-shards }}
      TORCHSHIP_INPUT_TEST_SHARD_COUNT: ${{ inputs.test-shard-count }}
      TORCHSHIP_INPUT_TEST_DURATIONS: ${{ inputs.test-durations }}
      TORCHSHIP_INPUT_SHARD: ${{ inputs.shard }}
      TORCHSHIP_INPUT_PREFIX: ${{ inputs.prefix }}
      TORCHSHIP_INPUT_NAME: ${{ inputs.name }}
      TORCHSHIP_INPUT_TORCH_SOURCES: ${{ inputs.torch-sources }}
      TORCHSHIP_INPUT_TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      TORCHSHIP_INPUT_TORCH_WHEELS: ${{ inputs.torch-wheels }}
      TORCHSHIP_INPUT_COMPANIONS: ${{ inputs.companions }}
      TORCHSHIP_INPUT_MAX_NIGHTLY_AGE: ${{ inputs.max-nightly-age }}
      TORCHSHIP_INPUT_STALE_NIGHTLY: ${{ inputs.stale-nightly }}
      TORCHSHIP_INPUT_CHANNELS: ${{ inputs.channels }}
      TORCHSHIP_INPUT_CLEAN_CACHE: ${{ inputs.clean-cache }}
      TORCHSHIP_INPUT_SIBLING_WHEELS: ${{ inputs.sibling-wheels }}
      TORCHSHIP_INPUT_CONFIG: ${{ inputs.config }}
      TORCHSHIP_INPUT_SETTINGS: ${{ inputs.settings }}
      TORCHSHIP_INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
      TORCHSHIP_INPUT_OFFLINE: ${{ inputs.offline }}
      TORCHSHIP_INPUT_VERBOSE: ${{ inputs.verbose }}
      TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP: ${{ inputs.allow-plain-http }}
      TORCHSHIP_STDIN_INPUT: cell
    run: | # zizmor: ignore[template-injection] it stays data
      exec sh "$GITHUB_ACTION_PATH/../../scripts/run" test-wheel <<'INPUT'
      ${{ toJSON(inputs.cell) }}
      INPUT
