"""What version 1 promised. Each release adds an interface file, and none is ever changed."""

import dataclasses
import functools
import json
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest
import yaml

from support import ROOT, binaries, cli, servers
from support.torch_index import TorchIndex
from support.wheels import make_wheel
from torchship.cli.parser import parse
from torchship.cli.registry import commands
from torchship.core.options import Command, Options, option
from torchship.wheel.audit import Expectations, Facts, Report, audit


def read_snapshot():
    """The words of each line, by its kind, name and part."""
    word = r"""(?:[^\s"]|"(?:[^"\\]|\\.)*")+"""
    found = {}
    for path in sorted(Path(__file__).parent.glob("interface*.txt")):
        for line in path.read_text().splitlines():
            if line and not line.startswith("#"):
                head, _, rest = line.partition(":")
                found.setdefault(tuple(head.split()), []).extend(re.findall(word, rest))
    return found


RELEASED = read_snapshot()


def released(kind):
    return list(dict.fromkeys(name for each, name, _ in RELEASED if each == kind))


def words(kind, name, part):
    return RELEASED.get((kind, name, part), [])


def lost(kind, name, present):
    """The released words that `present`, which lists words by part, does not have."""
    return [
        f"{part}: {word}"
        for part, found in present.items()
        for word in words(kind, name, part)
        if word not in found
    ]


@functools.cache
def read_yaml(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def described(name, entry):
    """An input or a secret as name:type=default, with a ! if it is required."""
    entry = entry or {}
    kind = f":{entry['type']}" if "type" in entry else ""
    default = entry.get("default", "")
    shown = "" if default == "" else f"={json.dumps(default)}"
    return f"{name}{kind}{shown}{'!' * bool(entry.get('required'))}"


def newly_required(kind, name, present):
    return [
        word
        for part in ("inputs", "secrets")
        for word in present.get(part, ())
        if word.endswith("!") and word not in words(kind, name, part)
    ]


def command_parts(name):
    page = (ROOT / f"docs/commands/{name}.md").read_text()
    return {
        "outputs": list(commands()[name].outputs),
        "variables": re.findall(r"Variable: `(\w+)`", page),
    }


def action_parts(name):
    action = read_yaml(ROOT / ("" if name == "." else f"actions/{name}") / "action.yml")
    inputs = action.get("inputs", {})
    # An empty input leaves the default to the command, so only its description states that.
    stated = {
        key: re.search(r"Default: (`[^`]+`(?:, `[^`]+`)*)\.(?: |$)", entry["description"])
        for key, entry in inputs.items()
    }
    return {
        "inputs": [described(*each) for each in inputs.items()],
        "defaults": [
            f"{key}={json.dumps(found[1].replace('`', ''))}"
            for key, found in stated.items()
            if found
        ],
        "outputs": list(action.get("outputs", {})),
    }


def workflow_parts(name):
    workflow = read_yaml(ROOT / ".github/workflows" / name)
    # YAML reads the key `on` as true.
    call = workflow[True]["workflow_call"]
    steps = [step for job in workflow["jobs"].values() for step in job.get("steps", [])]
    uploads = [step["with"]["name"] for step in steps if "upload-artifact" in step.get("uses", "")]
    return {
        "inputs": [described(*each) for each in call.get("inputs", {}).items()],
        "secrets": [described(*each) for each in call.get("secrets", {}).items()],
        "outputs": list(call.get("outputs", {})),
        "jobs": list(workflow["jobs"]),
        "artifacts": sorted({re.sub(r"\$\{\{.*?\}\}", "*", each) for each in uploads} - {"*"}),
    }


def typed_fields(row):
    return [f"{key}:{type(value).__name__}" for key, value in row.items()]


@pytest.mark.parametrize("name", released("command"))
def test_a_command_keeps_its_outputs_and_variables(name):
    assert lost("command", name, command_parts(name)) == []


@pytest.mark.parametrize("name", released("command"))
def test_a_command_takes_its_flags_and_arguments(name):
    command = commands()[name]
    flags = [*words("every", "command", "flags"), *words("command", name, "flags")]
    count = {"one": 1, "many": 2}
    arguments = [
        f"a{n}" for each in words("command", name, "arguments") for n in range(count[each])
    ]

    def parsed(alias=0, switch="--{}"):
        line = list(arguments)
        for flag in flags:
            spellings = flag.rstrip("=").split("|")
            spelling = spellings[min(alias, len(spellings) - 1)]
            # A switch refuses the value 2, so a flag that became one is noticed.
            line.append(f"--{spelling}=2" if flag.endswith("=") else switch.format(spelling))
        return parse(command, line)

    usual, turned_off = parsed(), parsed(switch="--no-{}")
    assert usual != turned_off
    assert parsed(switch="--{}=false") == turned_off
    for alias in range(1, max(flag.count("|") for flag in flags) + 1):
        assert parsed(alias) == usual


def test_an_unknown_flag_is_refused():
    """The test above would prove nothing with a parser that takes any flag."""
    with pytest.raises(Exception, match="--never-released"):
        parse(commands()["wheels"], ["--never-released=2"])


@pytest.mark.parametrize("name", released("action"))
def test_an_action_keeps_its_inputs_and_outputs(name):
    present = action_parts(name)
    assert lost("action", name, present) == []
    assert newly_required("action", name, present) == []


@pytest.mark.parametrize("name", released("workflow"))
def test_a_workflow_keeps_its_inputs_secrets_outputs_and_jobs(name):
    present = workflow_parts(name)
    assert lost("workflow", name, present) == []
    assert newly_required("workflow", name, present) == []


@pytest.mark.parametrize(
    "name", [name for name in released("workflow") if "gate" in words("workflow", name, "jobs")]
)
def test_the_required_check_is_named_gate(name):
    job = read_yaml(ROOT / ".github/workflows" / name)["jobs"]["gate"]
    assert job.get("name", "gate") == "gate"
    assert "strategy" not in job


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    printed = cli.run("schema", cwd=tmp_path_factory.mktemp("schema")).json
    return jsonschema.validators.validator_for(printed)(printed)


SAMPLES = {
    "text": ["text"],
    "switch": [True, False, "yes"],
    "integer": [2],
    "number": [2, 0.5],
    "list": [["a", "b"], "a, b"],
    "variables": [{"NAME": "value"}, "NAME=value"],
    "tables": [[{"name": "a"}]],
    "overrides": [[{"select": "variant:cpu"}]],
}


def samples(kind):
    choices = kind.strip("[]").split("|")
    return SAMPLES.get(kind) or ([choices, *choices] if kind.startswith("[") else choices)


def config_with(table, key, value):
    if table == "overrides":
        return {table: [{"select": "variant:cpu", key: value}]}
    return {key: value} if table == "." else {table: {key: value}}


@pytest.mark.parametrize("table", released("config"))
def test_a_config_table_keeps_its_keys_and_their_types(schema, table):
    refused = [
        (key, value)
        for key, kind in (word.split(":") for word in words("config", table, "keys"))
        for value in samples(kind)
        if not schema.is_valid(config_with(table, key, value))
    ]
    assert refused == []
    assert not schema.is_valid(config_with(table, "never-released", "text"))


def plan(folder, *arguments):
    """generate-matrix on a project and an index of its own."""
    index = TorchIndex(folder / "index")
    for variant in ("cpu", "cu130"):
        for tag in ("cp312-cp312", "cp314-cp314t"):
            for machine in ("x86_64", "aarch64"):
                index.add_torch(f"2.13.0+{variant}", tag=f"{tag}-manylinux_2_28_{machine}")
    (folder / "pyproject.toml").write_text('[project]\nname = "My-Library"\nversion = "1.2.0"\n')
    server = servers.Server(index)
    env = {"TORCHSHIP_TORCH_INDEX_URL": server.url, "TORCHSHIP_CACHE_DIR": folder / "cache"}
    try:
        arguments = ("generate-matrix", "--json", "--torch-sources=index", *arguments)
        return cli.run(*arguments, cwd=folder, env=env).json
    finally:
        server.stop()


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return plan(
        tmp_path_factory.mktemp("plan"),
        "--python-version=3.12,3.14t",
        "--variant=cpu,cu130",
        "--compiler=gcc,clang-20",
        "--platform=linux-x86_64,linux-aarch64",
        "--include=python_version:3.12;variant:cu130;architecture:x86_64",
        "--include=python_version:3.14t;variant:cpu;architecture:aarch64;compiler:gcc",
    )


def column(matrix, key):
    return sorted(row[key] for row in matrix["include"])


@pytest.mark.parametrize("output", released("row"))
def test_a_row_keeps_its_fields(planned, output):
    row = planned[output]["include"][0]
    present = {"fields": typed_fields(row), "torch": typed_fields(row["torch"])}
    assert lost("row", output, present) == []


def test_cells_and_artifacts_keep_their_names(planned):
    cells = [
        "py3.12-torch2.13.0-cu130-clang-20-x86_64",
        "py3.12-torch2.13.0-cu130-gcc-x86_64",
        "py3.14t-torch2.13.0-cpu-gcc-aarch64",
    ]
    for matrix in (planned["matrix"], planned["test-matrix"]):
        assert column(matrix, "name") == cells
        assert column(matrix, "artifact_name") == [f"wheel-my_library-{cell}" for cell in cells]
    assert column(planned["matrix"], "build_name") == [
        "manywheel-py3_12-cuda13_0",
        "manywheel-py3_12-cuda13_0",
        "wheel-py3_14t-cpu-aarch64",
    ]


@pytest.mark.parametrize(
    ("arguments", "prefix"),
    [
        ([], "acme_library__"),
        (["--ref=release/1", "--build-target=gpu"], "gpu_acme_library_release_1_"),
    ],
)
def test_artifacts_keep_the_names_of_test_infra(torchship, planned, arguments, prefix):
    matrix = json.dumps(planned["matrix"])
    outputs = torchship(
        "test-infra-plan", "--json", "--matrix", matrix, "--repository=acme/library", *arguments
    ).json
    assert column(outputs["matrix"], "artifact_name") == [
        f"{prefix}3.12_cu130_x86_64_py3.12-torch2.13.0-cu130-clang-20-x86_64",
        f"{prefix}3.12_cu130_x86_64_py3.12-torch2.13.0-cu130-gcc-x86_64",
        f"{prefix}3.14t_cpu_aarch64",
    ]
    assert outputs["artifact-pattern"] == f"{prefix}*"


def test_a_shard_keeps_its_fields_and_reaches_the_step_as_json(torchship, actions):
    torchship("plan-tests", "--test-shard-count=2", env=actions.env())
    first = json.loads(actions.outputs["matrix"])["include"][0]
    assert first.items() >= {"shard": "1/2", "number": 1, "runner": ["ubuntu-latest"]}.items()
    assert (actions.outputs["count"], actions.outputs["needs-durations"]) == ("2", "true")


def test_the_cache_follows_its_variable(torchship, tmp_path):
    outputs = torchship("cache", "--json", env={"TORCHSHIP_CACHE_DIR": tmp_path / "kept"}).json
    assert outputs["cache-dir"] == str(tmp_path / "kept")


@pytest.mark.parametrize("variable", ["TORCHSHIP_OFFLINE", "TORCHSHIP_VERBOSE"])
def test_a_switch_of_every_command_is_read_from_its_variable(torchship, variable):
    assert variable in torchship("plan-tests", env={variable: "perhaps"}, expect=2).stderr


@pytest.fixture
def planning(tmp_path):
    """A command line that asks torch's index, from the test's folder."""
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "demo"\nversion = "1.0"\n')
    return ["generate-matrix", "--torch-sources=index", f"--cache-dir={tmp_path / 'cache'}"]


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (0, ["gate", "--needs=build=success"]),
        (1, ["gate", "--needs=build=failure"]),
        (2, ["gate", "--never-released"]),
        (3, ["filter-matrix", '--matrix=[{"a": "b"}]', "--exclude=a:b"]),
    ],
)
def test_exit_codes(torchship, code, arguments):
    assert torchship(*arguments, expect=None).code == code


def test_a_refusal_exits_with_4(torchship, tmp_path):
    wheel = make_wheel(tmp_path)
    assert torchship("audit-wheel", wheel, "--required-symbols=absent", expect=None).code == 4


def test_a_remote_that_fails_exits_with_5(torchship, serve, planning):
    index = serve(lambda _: servers.Reply(500))
    assert torchship(*planning, f"--torch-index-url={index.url}", expect=None).code == 5


def test_a_cancelled_command_exits_with_130(tmp_path, serve, planning):
    asked, cancelled = threading.Event(), threading.Event()

    def stall(_):
        asked.set()
        cancelled.wait(60)

    argv = [*cli.COMMAND, *planning, f"--torch-index-url={serve(stall).url}"]
    with subprocess.Popen(argv, cwd=tmp_path, env=cli.environment()) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGTERM)
        cancelled.set()
    assert process.returncode == 130


def test_a_closed_pipe_exits_with_141(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        finished = subprocess.run(
            [*cli.COMMAND, "schema"], cwd=tmp_path, env=cli.environment(), stdout=pipe
        )
    assert finished.returncode == 141


@pytest.mark.parametrize(("result", "code"), [("success", 0), ("failure", 1)])
def test_main_reads_the_arguments_and_returns_the_exit_code(torchship, result, code):
    program = "from torchship.cli.main import main; print('returned', main())"
    ran = torchship("gate", f"--needs=build={result}", command=[sys.executable, "-c", program])
    assert ran.stdout.splitlines()[-1] == f"returned {code}"


def test_audit_reports_on_a_good_wheel():
    (wheel,) = Path(__file__).with_name("data").glob("index/cu130/demo/*.whl")
    report = audit(wheel)
    assert isinstance(report, Report)
    assert (report.path, report.errors, report.warnings) == (wheel, [], [])
    assert report.facts == Facts(
        pure=False,
        abi3=False,
        stable_abi=False,
        torch_api="none",
        minimum_torch="",
        torch_requirement="==2.13.*",
        architectures=(),
    )
    name = report.file_name
    assert (name.name, name.version, name.build) == ("demo", "1.0+cu130", "")
    assert (name.python, name.abi, name.platform) == ("py3", "none", "manylinux_2_17_x86_64")
    assert (str(report.variant), report.contents.pure) == ("cu130", False)
    assert (str(report.record.python), report.record.torch.version) == ("3.11", "2.13.0+cu130")
    report.raise_for_errors()
    released = {
        "wheel": str(wheel),
        "pure": False,
        "abi3": False,
        "stable-abi": False,
        "torch-api": "none",
        "minimum-torch": "",
        "torch-requirement": "==2.13.*",
        "architectures": [],
        "record": report.record.to_json(),
        "findings": [],
    }
    assert json.loads(json.dumps(report.to_json())).items() >= released.items()


def test_audit_holds_a_wheel_to_expectations(tmp_path, capfd):
    library = binaries.library(exports=("answer",), needs=("libmpi.so.40",))
    wheel = make_wheel(tmp_path, tag=binaries.RAW_TAG, files={"demo/libdemo.so": library})
    met = Expectations(required_symbols=("answer",), allowed_libraries=("libmpi.so*",))
    assert audit(wheel, met).errors == []

    unmet = dataclasses.replace(met, required_symbols=("absent",), pure=True)
    report = audit(path=wheel, expected=unmet)
    assert (report.record, report.variant) == (None, None)
    assert {(each.level, each.check) for each in report.errors} == {
        ("error", "symbols"),
        ("error", "pure"),
    }
    (warning,) = report.warnings
    assert warning in report.findings
    fields = {key: getattr(warning, key) for key in ("level", "check", "message", "fix")}
    assert any(each.items() >= fields.items() for each in report.to_json()["findings"])
    report.log()
    assert str(warning) in capfd.readouterr().err
    with pytest.raises(Exception, match="absent") as raised:
        report.raise_for_errors()
    assert raised.value.exit_code == 4


def test_expectations_keep_their_fields_and_defaults():
    assert Expectations() == Expectations(
        variant=None,
        cuda_architectures=(),
        required_symbols=(),
        allowed_libraries=(),
        require_device_code=True,
        pure=False,
        abi3=False,
        stable_abi=False,
    )


def test_expectations_are_made_from_options():
    @dataclass(frozen=True, kw_only=True)
    class Checks(Options):
        required_symbols: tuple[str, ...] = option(("answer",), help="Symbols.")
        repair_exclude: tuple[str, ...] = option(("libmpi.so*",), help="Libraries.")
        require_device_code: bool = option(False, help="GPU code.")

    claims = {"pure": True, "abi3": True, "stable_abi": True}
    assert Expectations.of(Checks(), **claims) == Expectations(
        required_symbols=("answer",),
        allowed_libraries=("libmpi.so*",),
        require_device_code=False,
        **claims,
    )


@pytest.fixture
def size_options():
    """The example of the page on architecture, as it was released."""

    @dataclass(frozen=True, kw_only=True)
    class SizeOptions(Options):
        wheel: Path = option(help="The wheel.", positional=True, config="none")
        limit: int = option(100, help="The largest size, in MB.")

    return SizeOptions


def test_a_command_is_declared_and_loaded(size_options, tmp_path, monkeypatch):
    command = Command(
        name="check-size",
        summary="Refuse a wheel that is too large.",
        options=size_options,
        function="released_size:check_size",
        outputs={"size": "Its size in bytes."},
        lock="light",
    )
    assert (command.name, command.options, command.lock) == ("check-size", size_options, "light")
    assert (command.summary, command.function, command.outputs) == (
        "Refuse a wheel that is too large.",
        "released_size:check_size",
        {"size": "Its size in bytes."},
    )
    assert parse(command, ["a.whl", "--limit=5"]) != parse(command, ["a.whl"])

    # The module appears only now, since a declaration must not import it.
    (tmp_path / "released_size.py").write_text(
        "def check_size(options):\n    return {'size': options.wheel.stat().st_size}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    wheel = make_wheel(tmp_path)
    assert command.load()(size_options(wheel=wheel)) == {"size": wheel.stat().st_size}


def test_a_command_keeps_its_defaults():
    plain = Command(name="plain", summary="Do nothing.", options=Options, function="a:b")
    assert (plain.outputs, plain.lock, plain.prints, plain.has_action) == ({}, "build", "", True)
    changed = dataclasses.replace(plain, lock="publish", prints="size", has_action=False)
    assert (changed.lock, changed.prints, changed.has_action) == ("publish", "size", False)


def test_options_are_frozen_and_know_what_was_given(size_options):
    usual = size_options(wheel=Path("a.whl"))
    given = size_options(wheel=Path("a.whl"), limit=100, origins={"limit": "--limit"})
    assert (usual.limit, usual.given("limit"), given.given("limit")) == (100, False, True)
    assert given == usual
    with pytest.raises(TypeError, match="wheel"):
        size_options()
    with pytest.raises(dataclasses.FrozenInstanceError):
        usual.limit = 1


def test_options_are_extended_by_subclassing(size_options):
    @dataclass(frozen=True, kw_only=True)
    class UploadOptions(size_options):
        limit: int = option(5, help="A smaller limit.", config="shared", env="LIMIT", metavar="MB")
        headers: dict[str, str] = option({}, help="Headers.", in_action=False, default_text="none")
        server: str = option("", help="Where to.", aliases=("host",), config="command")
        token: str = option("", help="A token.", secret=True, action_default="${{ github.token }}")

    first, second = (UploadOptions(wheel=Path("a.whl"), token="hidden") for _ in range(2))
    assert (first.wheel, first.limit, first.token) == (Path("a.whl"), 5, "hidden")
    assert "hidden" not in repr(first)
    assert first.headers == {}
    assert first.headers is not second.headers
    command = Command(name="upload", summary="Upload.", options=UploadOptions, function="a:b")
    assert parse(command, ["a.whl", "--host=a"]) == parse(command, ["a.whl", "--server=a"])
