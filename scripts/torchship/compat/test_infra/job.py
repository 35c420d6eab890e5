"""What scripts written for pytorch/test-infra's build workflows expect of their job."""

from __future__ import annotations

import datetime
import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from torchship.compat.test_infra.commands import TestInfraCellOptions
from torchship.compat.test_infra.fields import arch, install_arguments
from torchship.core import files, github, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.environment.spec import package_name
from torchship.model.occasion import Occasion
from torchship.model.row import Row, fields_of, legal
from torchship.model.versions import channel_folder
from torchship.platforms.script_variables import ARCHITECTURES_FILE

# The job's pre-script is skipped when this is `true`.
CACHED_VARIABLE = "PRE_SCRIPT_CACHED"
PACKAGES = ("cmake<4", "libpng", "libwebp", "patchelf", "python-build", "setuptools", "wheel")
_DEFAULT_BUILD = "python -m build --wheel"
# The file may hold any shell, and is read afresh before each script.
_SOURCE = '. "$BUILD_ENV_FILE"'


def _job_folder() -> Path:
    """The folder for the job's own files.

    CONDA_RUN is used unquoted, so the environment's path must be one word.
    """
    temp = github.runner_temp()
    if temp and re.fullmatch(r"[\w./:+-]+", temp.as_posix()):
        return temp
    return Path(tempfile.mkdtemp(prefix="torchship-"))


def _job_variables(options: TestInfraCellOptions, row: Row, run_id: str) -> dict[str, str]:
    folder, cell = _job_folder(), row.cell
    prefix = (folder / f"conda_environment_{run_id}").as_posix()
    fields = fields_of(options.cell)
    return {
        "PYTHON_VERSION": str(cell.python),
        "CU_VERSION": str(cell.variant),
        "CHANNEL": cell.torch.channel,
        "PYTORCH_VERSION": cell.torch.public_version,
        "PACKAGE_TYPE": "wheel",
        "ARCH": arch(cell.platform),
        "REPOSITORY": options.repository,
        "REF": options.ref,
        "BUILD_TARGET": options.build_target,
        "PACKAGE_NAME": options.package_name,
        "SMOKE_TEST_SCRIPT": options.smoke_test_script,
        "UPLOAD_TO_BASE_BUCKET": str(fields.get("upload_to_base_bucket", "no")),
        "ARTIFACT_NAME": row.artifact_name,
        "BUILD_ENV_FILE": (folder / f"build_env_{run_id}").as_posix(),
        "CONDA_ENV": prefix,
        "CONDA_RUN": f"conda run --no-capture-output -p {prefix}",
    }


def _file_variables(row: Row) -> dict[str, str]:
    """The variables that scripts get from a file.

    CUDA's variables and PATH are missing here, because the build itself sets them.
    """
    torch, on_macos = row.cell.torch, row.cell.platform.system == "macos"
    channel = channel_folder(torch.channel)
    return {
        **({"BUILD_VERSION": row.package_version} if row.package_version else {}),
        "VERSION_SUFFIX": row.local_label and f"+{row.local_label}",
        "PYTORCH_VERSION_SUFFIX": "" if on_macos else f"+{torch.variant}",
        "WHEEL_DIR": f"{torch.variant}/",
        "PIP_INSTALL_TORCH": f"pip {install_arguments(torch, pre=True)}",
        # As in test-infra, for scripts that read it. Nothing here uploads to it.
        "PYTORCH_S3_BUCKET_PATH": f"s3://pytorch/whl/{channel}{torch.variant}/",
    }


def _write_env_file(path: Path, variables: Mapping[str, str], script: str) -> None:
    exports = [f"export {name}={shlex.quote(value)}" for name, value in sorted(variables.items())]
    files.write_text(path, "\n".join([*exports, script, ""]))


def _in_shell(folder: Path, *commands: str) -> str:
    """Shell code that runs in a subshell, so that one script's `cd` does not reach the next."""
    return "\n".join(["(", f"cd {shlex.quote(folder.as_posix())}", _SOURCE, *commands, ")"])


def _through(options: TestInfraCellOptions, folder: Path) -> str:
    """The words that start a command, if there is a script to run it through."""
    if options.env_script and not (folder / options.env_script).is_file():
        raise BadInputError(
            f"The env-script {options.env_script} does not exist.",
            fix="Give its path from the repository.",
        )
    return options.env_script and f"{shlex.quote((folder / options.env_script).as_posix())} "


def _words(name: str, text: str) -> str:
    try:
        return shlex.join(shlex.split(text))
    except ValueError as error:
        raise BadInputError(f"{name}: {error}.", fix="Close each quote.") from error


def _run_script(
    folder: Path, name: str, script: str, through: str = "", *, or_command: bool = False
) -> list[str]:
    if not script:
        return []
    # Looked for only now, since BUILD_ENV_FILE may have changed folder.
    quoted = shlex.quote(script)
    message = shlex.quote(f"The {name} {script} does not exist. Its path starts at the repository.")
    otherwise = f"printf '%s\\n' {message} >&2; exit 1"
    if or_command and len(words := script.split()) > 1:
        otherwise = f"{through}{shlex.join(words)}; exit"
    check = f"[ -f {quoted} ] || {{ {otherwise}; }}"
    is_batch = script.lower().endswith((".bat", ".cmd"))
    call = f'"$(cygpath -aw {quoted})"' if is_batch else f"bash -- {quoted}"
    return [_in_shell(folder, check, through + call)]


def _pre_script(options: TestInfraCellOptions, folder: Path) -> str:
    commands = []
    if extra := options.pip_install_torch_extra_args:
        words = _words("pip-install-torch-extra-args", extra)
        commands.append(_in_shell(folder, f"$PIP_INSTALL_TORCH {words}"))
    for script in _run_script(folder, "pre-script", options.pre_script):
        commands.append(f'if [ "${{{CACHED_VARIABLE}:-}}" != true ]; then\n{script}\nfi')
    return "\n".join(commands)


def _build_command(options: TestInfraCellOptions, folder: Path, row: Row) -> str:
    """The command that builds the wheel.

    Post-scripts edit the wheel in dist, so they run before torchship takes it from there.
    """
    if options.build_platform == "setup-py":
        if options.build_command not in ("", _DEFAULT_BUILD):
            report.warning("The input build-command has no effect with build-platform: setup-py.")
        more = _words("wheel-build-params", options.wheel_build_params)
        build = ["python setup.py clean", f"python setup.py bdist_wheel {more}".rstrip()]
    elif options.build_command in ("", _DEFAULT_BUILD):
        # An isolated build would fetch a torch of its own.
        build = [f"{_DEFAULT_BUILD} --no-isolation"]
    else:
        build = [options.build_command]
    through = _through(options, folder)
    build = [through + command for command in build]
    if name := row.cell.variant.accelerator.architecture_variable:
        # BUILD_ENV_FILE may have changed them, and the audit must know.
        build.insert(0, f'printenv {name} > "${{{ARCHITECTURES_FILE}:-/dev/null}}" || true')
    # Only on Windows does test-infra run it as a command, and split it at spaces.
    on_windows = row.cell.platform.system == "windows"
    post = _run_script(folder, "post-script", options.post_script, through, or_command=on_windows)
    return "\n".join([_in_shell(folder, *build), *post])


def _test_command(options: TestInfraCellOptions, folder: Path) -> str:
    script = folder / options.smoke_test_script
    workspace = github.workspace() or folder
    if script.is_file():
        return _in_shell(
            workspace, f"{_through(options, folder)}python {shlex.quote(script.as_posix())}"
        )
    if options.smoke_test_script:
        report.warning(f"There is no {options.smoke_test_script}, so the smoke test only imports.")
    # test-wheel imports the package itself. An empty command would let the config's run.
    return "true"


def _pre_script_cache(options: TestInfraCellOptions, folder: Path, *, cached: bool) -> Outputs:
    key = ""
    if bool(options.cache_key) != bool(options.cache_path):
        raise BadInputError("cache-key and cache-path go together.", fix="Give both or neither.")
    if options.cache_key and not (cached and options.pre_script):
        reason = "there is no pre-script" if cached else "a release is built without caches"
        report.notice(f"The inputs cache-key and cache-path have no effect: {reason}.")
    elif options.cache_key:
        key = f"{legal(options.cache_key)}-{datetime.datetime.now(datetime.UTC):%Y%m%d}d"
    return {"cache-key": key, "cache-path": folder / options.cache_path.lstrip("/")}


def prepare(options: TestInfraCellOptions) -> Outputs:
    fields = fields_of(options.cell)
    row = Row.from_json(fields)
    event = github.event() or github.Event()
    folder = Path(os.path.abspath(options.directory))
    script = files.read_text(folder / options.env_var_script) if options.env_var_script else ""
    if re.search(r"^[^#\n]*\bBUILD_VERSION=", script, re.MULTILINE):
        report.notice(f"{options.env_var_script} sets BUILD_VERSION, so the build's version stays.")
        fields["package_version"] = ""
    own = set(map(package_name, options.conda.packages))
    if row.cell.platform.system != "linux":
        own.add("patchelf")
    outputs = {
        "cell": fields,
        "packages": [*(p for p in PACKAGES if package_name(p) not in own), *options.conda.packages],
        "pre-script": _pre_script(options, folder),
        "build-command": _build_command(options, folder, row),
        "test-command": _test_command(options, folder),
        **_pre_script_cache(
            options, folder, cached=(row.occasion or Occasion.of(event)).use_caches
        ),
    }
    variables = _job_variables(options, row, event.run_id)
    _write_env_file(Path(variables["BUILD_ENV_FILE"]), _file_variables(row), script)
    for name, value in variables.items():
        github.export_variable(name, value)
    return {**outputs, "prefix": variables["CONDA_ENV"]}
