"""One wheel to build, with the cells that test it, and its form as a row of a GitHub matrix."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from torchship.core import documents, values
from torchship.core.errors import BadInputError
from torchship.core.values import Split
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.occasion import Occasion

FORMAT = 1
Claim = Literal["pure", "abi3", "any-python", "stable-abi", "any-variant", "cuda-major"]
_TEST_FIELDS = (
    *("format", "name", "artifact_name", "python_version", "variant", "compiler", "platform"),
    *("torch_version", "torch", "environment", "require_gpu"),
    *("allow_failure", "test_settings", "shards"),
    *("validation_runner", "container_image", "container_options", "timeout"),
)
_FIX = "Pass a row of generate-matrix. Its `--complete` takes rows made elsewhere."
# It starts the names of the artifacts that no pattern for wheels may match.
TRIAL_PREFIX = "trial."
PART_PREFIX = "part."
PUBLIC_RUNNERS = {"x86_64": "ubuntu-latest", "aarch64": "ubuntu-24.04-arm"}
# With Visual Studio 2022, the newest that every CUDA 12 and 13 accepts.
_OTHER_RUNNERS = {"macos": "macos-15", "windows": "windows-2022"}
STANDARD_RUNNER = re.compile(r"(ubuntu|macos|windows)-(latest|slim|[\d.]+)(-arm)?")


def public_runner(platform: Platform) -> str:
    return _OTHER_RUNNERS.get(platform.system) or PUBLIC_RUNNERS[platform.architecture]


def axis_fields(
    python: Python, variant: Variant, compiler: Compiler, platform: Platform
) -> dict[str, Any]:
    """A cell's fields apart from torch."""
    return {
        "python_version": str(python),
        "variant": str(variant),
        "compiler": str(compiler),
        "platform": str(platform),
        "architecture": platform.architecture,
    }


def cell_fields(cell: Cell) -> dict[str, Any]:
    return {
        **axis_fields(cell.python, cell.variant, cell.compiler, cell.platform),
        "torch_version": cell.torch.version,
        "channel": cell.torch.channel,
    }


def _torch_json(torch: Torch) -> dict[str, Any]:
    return {key: value for key, value in torch.to_json().items() if value}


def _if_set(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def _table(data: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := data.get(key) or {}, Mapping):
        raise BadInputError(f"The row's {key} is no JSON object.", fix=_FIX)
    return dict(table)


def _read_cell(data: Mapping[str, Any]) -> Cell:
    platform = values.convert(data.get("platform", "linux"), Platform)
    cell = Cell(
        values.convert(data.get("python_version") or data.get("python"), Python),
        Torch.from_json(data["torch"]),
        values.convert(data.get("compiler", "gcc"), Compiler).on(platform),
        platform,
    )
    for key in ("variant", "desired_cuda"):
        if key in data and values.convert(data[key], Variant) != cell.variant:
            raise BadInputError(
                f"The row's {key} is {data[key]}, but its torch is for {cell.variant}.",
                fix="Choose variants before the matrix is generated; a filter may only drop them.",
            )
    return cell


@dataclass(frozen=True)
class Runner:
    """Where a job runs in GitHub Actions. `timeout` is in minutes."""

    labels: tuple[str, ...] = (PUBLIC_RUNNERS["x86_64"],)
    container: str = ""
    container_options: str = ""
    timeout: int = 120

    def on(self, platform: Platform) -> Runner:
        """This runner for `platform`. GitHub runs containers only on Linux."""
        return self if platform.system == "linux" else Runner(self.labels, timeout=self.timeout)

    def to_json(self) -> dict[str, Any]:
        return {
            "validation_runner": self.labels[0] if len(self.labels) == 1 else list(self.labels),
            "container_image": self.container,
            "container_options": self.container_options,
            "timeout": self.timeout,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Runner:
        platform = values.convert(data.get("platform", "linux"), Platform)
        usual = _OTHER_RUNNERS.get(platform.system)
        runner = data.get("validation_runner") or usual or list(cls.labels)
        return cls(
            values.convert(runner, tuple[str, ...], how=Split.COMMAS),
            values.convert(data.get("container_image") or "", str),
            values.convert(data.get("container_options") or "", str),
            values.convert(data.get("timeout", cls.timeout), int),
        ).on(platform)


@dataclass(frozen=True)
class Check:
    """A cell that tests a row's wheel. With no `require_gpu`, the test's own options decide.

    `settings` are the test options that overrides change, by name and as they were written.
    `shards` has the runner's labels of each shard that is a job of its own, if it names any.
    """

    cell: Cell
    runner: Runner = Runner()
    environment: Mapping[str, str] = field(default_factory=dict)
    require_gpu: bool | None = None
    may_fail: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    shards: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        fields = {
            "name": self.cell.name,
            **cell_fields(self.cell),
            **self.runner.to_json(),
            "torch": _torch_json(self.cell.torch),
            "environment": dict(self.environment),
            **({} if self.require_gpu is None else {"require_gpu": self.require_gpu}),
            **_if_set(
                allow_failure=self.may_fail,
                test_settings=dict(self.settings),
                shards={name: list(labels) for name, labels in self.shards.items()},
            ),
        }
        return {key: value for key, value in fields.items() if key in _TEST_FIELDS}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Check:
        environment = values.convert(data.get("environment") or {}, Mapping[str, str])
        said = data.get("require_gpu")
        require_gpu = None if said is None else values.boolean(said)
        return cls(
            _read_cell(data),
            Runner.from_json(data),
            environment,
            require_gpu,
            may_fail=values.boolean(data.get("allow_failure", False)),
            settings=_table(data, "test_settings"),
            shards=_shards(data),
        )


def _shards(data: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    return {
        name: values.convert(labels, tuple[str, ...], how=Split.COMMAS)
        for name, labels in _table(data, "shards").items()
    }


@dataclass(frozen=True)
class Row:
    """One wheel to build, with the cells that test it.

    `version` and `distribution_name` are empty where the project's own is to stay.

    `claim` is what the audit must find true of the wheel, since `checks` rely on it, except
    `any-variant`, which only those tests can show. `artifact` replaces the usual artifact name.
    With `sdist`, this row makes the source distribution too. `settings` are the build options
    that overrides change. `torch_requirement` is the project's own, for the summary. `only_for`
    is the event whose overrides changed the build. Such a wheel is never published. `cuda_minors`
    are the variants that a `cuda-major` wheel serves, oldest first. `label_names_torch` is known
    only to the plan that made the label, and no JSON stores it. With `merged`, the wheel is a part
    of the one in that artifact, which `checks` test and which is published in its place.
    """

    cell: Cell
    project_name: str = ""
    distribution_name: str = ""
    version: str = ""
    local_label: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    claim: tuple[Claim, ...] = ()
    publish: bool = True
    runner: Runner = Runner()
    checks: tuple[Check, ...] = ()
    artifact: str = ""
    occasion: Occasion | None = None
    sdist: bool = False
    may_fail: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    torch_requirement: str = ""
    only_for: str = ""
    cuda_minors: tuple[Variant, ...] = ()
    merged: str = ""
    label_names_torch: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        return self.cell.name

    @property
    def is_trial(self) -> bool:
        """Whether its wheel is built only to learn if it works, and kept apart from the others."""
        is_extra = self.cell.word == "nightly" and not (self.publish or self.only_for)
        return self.may_fail or is_extra

    @property
    def artifact_name(self) -> str:
        if self.merged:
            return f"{PART_PREFIX}{self.merged}--{self.name}"
        name = self.artifact or self.artifact_for(self.name)
        return re.sub("^wheel-", TRIAL_PREFIX, name) if self.is_trial else name

    @property
    def wheel_artifact(self) -> str:
        """The artifact with the wheel that is tested and published."""
        return self.merged or self.artifact_name

    def artifact_for(self, cell: str) -> str:
        project = re.sub(r"[^a-z0-9]+", "_", self.project_name.lower())
        return "-".join(filter(None, ("wheel", project, cell)))

    @property
    def changes(self) -> tuple[object, ...]:
        """A key that is equal for rows whose builds the overrides change in the same way."""
        return (*sorted(self.environment.items()), json.dumps(dict(self.settings), sort_keys=True))

    @property
    def package_version(self) -> str:
        """The version with its label. Where it is empty, `local_label` still applies."""
        return self.version and "+".join(filter(None, (self.version, self.local_label)))

    @property
    def shares_objects(self) -> bool:
        """Whether its build can share compiled objects. Only Linux's compilers do."""
        cell = self.cell
        compiles = "pure" not in self.claim and cell.compiler.family != "none"
        return compiles and cell.platform.system == "linux"

    @property
    def sharing_key(self) -> tuple[object, ...]:
        """A key shared by rows that compile the same objects, but for those tied to Python."""
        cell = self.cell
        build = (cell.torch.version, cell.variant, self.cuda_minors, cell.compiler, cell.platform)
        return (*build, *self.changes) if self.shares_objects else (self.name,)

    @property
    def test_cells(self) -> tuple[Cell, ...]:
        return tuple(check.cell for check in self.checks)

    @property
    def wheel_name(self) -> str:
        """The file name to expect. `*` stands for what only the build can tell."""
        name = re.sub(r"[-_.]+", "_", self.distribution_name or self.project_name).lower()
        version = "+".join(filter(None, (self.version or "*", self.local_label)))
        python = self.cell.python
        abi = "cp3*-abi3" if "abi3" in self.claim else f"cp3{python.minor}-{python.abi_tag}"
        tag = (
            f"{'py3-none' if 'any-python' in self.claim else abi}-{self.cell.platform.tag_pattern}"
        )
        return f"{name or '*'}-{version}-{'py3-none-any' if 'pure' in self.claim else tag}.whl"

    def to_json(self) -> dict[str, Any]:
        fields = {
            "format": FORMAT,
            "name": self.name,
            **cell_fields(self.cell),
            **self.runner.to_json(),
            "artifact_name": self.artifact_name,
            "project_name": self.project_name,
            "distribution_name": self.distribution_name,
            "package_version": self.package_version,
            "local_label": self.local_label,
            "environment": dict(self.environment),
            "claim": list(self.claim),
            "publish": self.publish,
            "torch": _torch_json(self.cell.torch),
            **({"occasion": self.occasion.to_json()} if self.occasion else {}),
            **_if_set(
                sdist=self.sdist,
                allow_failure=self.may_fail,
                build_settings=dict(self.settings),
                torch_requirement=self.torch_requirement,
                only_for=self.only_for,
                cuda_minors=list(map(str, self.cuda_minors)),
                merged=self.merged,
            ),
        }
        # A job's outputs hold 1 MiB, so a test lists only what differs from its row.
        whole = (check.to_json() | {"artifact_name": self.wheel_artifact} for check in self.checks)
        tests = [{key: each[key] for key in each if each[key] != fields.get(key)} for each in whole]
        return {**fields, "tests": tests}

    @classmethod
    def from_json(cls, given: object) -> Row:
        """Read a row or a test row, perhaps edited by a filter. Other fields are ignored."""
        data = _checked(given)
        tests = data.get("tests", [])
        if not isinstance(tests, list) or not all(isinstance(each, Mapping) for each in tests):
            raise BadInputError("The row's tests are not a list of objects.", fix=_FIX)
        if "torch" not in data or not data.keys() & {"python_version", "python"}:
            missing = ", ".join(sorted({"python_version", "torch"} - set(data)))
            raise BadInputError(f"This is not a row of the matrix: it has no {missing}.", fix=_FIX)

        def text(key: str) -> str:
            return str(values.convert(data.get(key) or "", str))

        version, _, label = text("package_version").partition("+")
        cell = _read_cell(data)
        may_fail = values.boolean(data.get("allow_failure", False))
        own = {"python_version": str(cell.python), "tests": [{}], **data}
        return cls(
            cell=cell,
            project_name=text("project_name"),
            distribution_name=text("distribution_name"),
            version=version,
            local_label=label or text("local_label"),
            environment=values.convert(data.get("environment") or {}, Mapping[str, str]),
            claim=values.convert(data.get("claim", []), tuple[Claim, ...]),
            publish=values.boolean(data.get("publish", True))
            and not (may_fail or text("only_for")),
            runner=Runner.from_json(data),
            checks=tuple(map(Check.from_json, test_rows(own))),
            artifact=text("artifact_name"),
            occasion=Occasion.from_json(data["occasion"]) if "occasion" in data else None,
            sdist=values.boolean(data.get("sdist", False)),
            may_fail=may_fail,
            settings=_table(data, "build_settings"),
            torch_requirement=text("torch_requirement"),
            only_for=text("only_for"),
            cuda_minors=_minors(data, cell),
            merged=text("merged"),
        )


def merged_into(artifact: str) -> str:
    """The artifact of the merged wheel that this one holds a part of, or ''."""
    is_part = artifact.startswith(PART_PREFIX)
    return artifact.removeprefix(PART_PREFIX).rpartition("--")[0] if is_part else ""


def _minors(data: Mapping[str, Any], cell: Cell) -> tuple[Variant, ...]:
    minors = tuple(sorted(values.convert(data.get("cuda_minors") or [], tuple[Variant, ...])))
    if any(each.kind != "cuda" or each.major != cell.variant.major for each in minors):
        raise BadInputError(f"The row's cuda_minors do not fit {cell.variant}.", fix=_FIX)
    return minors


def _checked(data: object) -> dict[str, Any]:
    """`data` as a row's fields, unless its format is too new.

    A row with no format number is of format 1.
    """
    if not isinstance(data, Mapping):
        raise BadInputError("A row must be a JSON object.", fix=_FIX)
    number = data.get("format")
    # A matrix made elsewhere may have a field of that name, with a meaning of its own.
    if "torch" in data and type(number) is int and number > FORMAT:
        raise BadInputError(
            f"This row has format {number}, and this torchship reads {FORMAT}.",
            fix="Use the torchship that planned it.",
        )
    return dict(data)


def fields_of(text: str) -> dict[str, Any]:
    """The fields in a job's `toJSON(matrix)`, which is `null` in a job that has no matrix."""
    data = documents.parse_json(text or "null", "cell", parse_float=str)
    return _checked({} if data is None else data)


def legal(text: object) -> str:
    """Text that can be part of a cache key, an artifact's name and a pattern for either."""
    return re.sub(r"[^A-Za-z0-9._+-]", "_", str(text))


def test_rows(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The tests of a row of generate-matrix, each filled in from that row."""
    if "torch" not in row or not isinstance(row.get("tests"), list):
        return []
    inherited = {key: row[key] for key in _TEST_FIELDS if key in row}
    return [inherited | test for test in row["tests"] if isinstance(test, dict)]


def test_jobs(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The row's tests, with one for each shard where a test has shards."""
    jobs = []
    for test in test_rows(row):
        shards = _shards(test)
        test.pop("shards", None)
        for name, labels in shards.items():
            runner = Runner(labels).to_json() if labels else test
            jobs.append(
                {**test, "shard": name, "validation_runner": runner.get("validation_runner")}
            )
        jobs += [] if shards else [test]
    return jobs
