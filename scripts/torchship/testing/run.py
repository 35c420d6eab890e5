"""test-wheel, and the same test for other commands to call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship.core import documents, files, report, values
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.options import Outputs, only_one
from torchship.environment import prefix as prefixes
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Python, Torch
from torchship.model.versions import VersionSpec
from torchship.pytorch.commands import TorchSourceOptions
from torchship.testing import artifacts, candidate, installation, stages, summary, targets
from torchship.testing.commands import TestOptions, TestWheelOptions
from torchship.testing.results import Results
from torchship.testing.targets import Target


def _torch_to_install(
    prefix: Path, target: Target, sources: TorchSourceOptions, asked: Torch | VersionSpec | None
) -> Torch | None:
    """An environment keeps its own torch, unless another is asked for."""
    environment = Environment(prefix)
    installed = environment.installed() if environment.python.exists() else {}
    present = installed.get("torch", "")
    companions = asked.companions if isinstance(asked, Torch) else targets.companions(sources)
    complete = all(prefixes.project_of(each) in installed for each in companions)
    if isinstance(asked, Torch):
        return None if complete and present == asked.version else asked
    if present and asked is None:
        installation.note_other_torch(present, target)
        return (
            None if complete else targets.choose_torch(target, sources, VersionSpec.parse(present))
        )
    is_range = asked and asked.clauses and not asked.label
    if present and complete and asked and is_range and asked.admits(Version(present)):
        return None
    return targets.choose_torch(target, sources, asked)


def _labelled(found: Results, label: str) -> Results:
    cases = [replace(case, suite=f"{label} {case.suite}".strip()) for case in found.cases]
    return replace(found, cases=cases)


def check_wheels(
    wheels: Sequence[Path],
    options: TestOptions,
    *,
    project: Path,
    sources: TorchSourceOptions,
    channels: Sequence[str] = (),
    python: Python | None = None,
    torch: Torch | None = None,
    torch_versions: Sequence[VersionSpec] = (),
    prefix: Path | None = None,
    remember: bool = False,
    label: str = "",
) -> Results:
    """Test the wheels, show and store the results, and raise if any failed.

    Python and torch default to those of each wheel's build record. With `remember`, loading and
    importing are not repeated for the same wheel in an equal environment; the user's commands
    always run. `label` names a subfolder of test-results-dir.
    """
    Platform.host()
    planned = stages.plan(options, project)
    python = prefixes.python_of(prefixes.existing(prefix), python)
    grouped = targets.group(list(map(candidate.read, wheels)), python)
    if prefix and len({each.python.abi_tag for each in grouped}) > 1:
        raise BadInputError(
            "These wheels need several Pythons, and one environment has one.",
            fix="Leave out --prefix, or choose one with --python-version.",
        )
    asked: Sequence[Torch | VersionSpec | None] = [torch] if torch else torch_versions or [None]
    runs = [(target, wanted) for target in grouped for wanted in asked]
    merged = Results()
    for number, (target, wanted) in enumerate(runs, 1):
        with ExitStack() as stack:
            folder = prefix or stack.enter_context(files.scratch("test")) / "env"
            with report.stage("Preparing the test environment"):
                chosen = _torch_to_install(folder, target, sources, wanted)
                environment = installation.make(
                    folder, target.python, chosen, sources, options.test_packages, channels
                )
            found = stages.run(environment, target, planned, remember=remember)
        name = ", torch ".join([f"{number}. {target.wheels[0].path.stem}", *found.torch_versions])
        merged.add(_labelled(found, name) if len(runs) > 1 else found)
    if not merged.cases:
        raise NoMatchError(
            "Nothing was tested: there is no library to load, no package to import and no test.",
            fix="Check that the wheel holds its package, or set test-imports or test-command.",
        )
    summary.show(merged)
    summary.annotate(merged, planned.project)
    results_dir = options.test_results_dir / label if options.test_results_dir else None
    if results_dir:
        summary.store(merged, results_dir)
    summary.raise_for_failures(merged, results_dir)
    return merged


def _cell(text: str) -> tuple[Python, Torch, Mapping[str, str]]:
    row = documents.parse_json(text, "cell", parse_float=str)
    if not isinstance(row, dict) or "torch" not in row:
        raise BadInputError(
            "cell is not a row of the matrix.", fix="Pass on a row of generate-matrix, unchanged."
        )
    python = Python.parse(str(row.get("python_version") or row.get("python")))
    variables = values.convert(row.get("environment") or {}, Mapping[str, str])
    return python, Torch.from_json(row["torch"]), variables


def test_wheel(options: TestWheelOptions) -> Outputs:
    found, folders = candidate.find(options.wheels)
    wheels, torches = candidate.apart_from_torch(found)
    options = replace(options, torch_wheels=(*torches, *options.torch_wheels))
    if not options.test_artifacts:
        archives = (path for each in folders for path in sorted(each.rglob("*")))
        options = replace(options, test_artifacts=tuple(filter(artifacts.is_kept_files, archives)))
    only_one(options.variant, "variant")
    python, torch = only_one(options.python_version, "python-version"), None
    if options.cell:
        python, torch, variables = _cell(options.cell)
        options = replace(options, test_environment={**options.test_environment, **variables})
    results = check_wheels(
        wheels,
        options,
        project=options.directory,
        sources=options,
        channels=options.channels,
        python=python,
        torch=torch,
        torch_versions=options.torch_version,
        prefix=prefixes.chosen(options) if options.prefix or options.name else None,
    )
    return summary.outputs(results, options.test_results_dir)
