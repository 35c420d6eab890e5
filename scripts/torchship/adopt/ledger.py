"""The verdict on each old job: what it did, compared with what the new files do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from torchship.adopt import drop_in, from_matrices, known, suites, triggers
from torchship.adopt.callers import Caller
from torchship.adopt.migration import Migration, listed
from torchship.adopt.old_workflows import WorkflowJob
from torchship.adopt.runs import SECRET, Run
from torchship.adopt.survey import Survey
from torchship.project.facts import lookup

REPLACED, PARTLY, KEEP = "replaced", "partly replaced", "keep"
# They set up the old job's own tools.
_OF_TOOLS = re.compile(
    r"(PIP|UV)_(?!.*(INDEX|LINKS|CONSTRAINT|RESOLUTION|PRE))\w+|(CIBW|TWINE)_\w+|MAX_JOBS|CI"
    r"|FORCE_COLOR|PY_COLORS|PYTHONUNBUFFERED"
)
_UNKNOWN_WORK = "init sees no build, test or release in it that the new workflows take over."


class Entry(TypedDict):
    workflow: str
    job: str
    verdict: str
    reasons: list[str]


@dataclass(frozen=True)
class Successor:
    """What the new files do. `kept` names those that were left as they are, and so may not."""

    found: Survey
    settings: Mapping[str, Any]
    migration: Migration
    wheels: Caller
    docs: Caller | None
    suites: set[suites.Suite]
    copied: Sequence[str]
    kept: Sequence[str]

    def takes(self, run: Run) -> bool:
        """Whether any of the run's work is done."""
        if run.on_other_device or not run.occasions:
            return False
        if run.on_gpu:
            return self._has_gpu(run)
        return run.is_for_wheels or bool(self.docs and run.did("docs", "preview"))

    def _has_gpu(self, run: Run) -> bool:
        entries = self.settings.get("overrides", ())
        return any(",".join(each.get("test-runner", ())) == run.runner for each in entries)

    def _python(self, run: Run) -> Iterator[str]:
        settings, project = self.settings, self.found.project
        pythons = settings.get("python-version", [run.python])
        on_requests = re.findall(r"3\.\w+", str(settings.get("pull-request-cells")))
        on_requests += [run.python] * ("*" in str(settings.get("pull-request-cells")))
        if run.newest_python and run.did("tests") and "python-version" in settings:
            yield "No cell follows the newest Python."
        skipped = [each for each in settings.get("exclude", ()) if each.startswith("python_")]
        if run.python and (
            run.python not in pythons
            or not from_matrices.is_supported(project, run.python)
            or run.python in re.findall(r"[\d.t]{3,}", " ".join(skipped))
        ):
            yield f"No cell has Python {run.python}."
        elif "pull_request" in run.does.get("tests", ()) and run.python not in ("", *on_requests):
            yield f"Pull requests may not test Python {run.python}."

    def _cell(self, run: Run) -> Iterator[str]:
        settings = self.settings
        platforms = str(self.wheels.inputs.get("platform", "linux-x86_64")).split(",")
        if run.platform and run.platform not in platforms:
            yield f"No cell is on {run.platform}."
        # Under cibuildwheel, the job's Python only runs that tool.
        if not run.did("cibuildwheel"):
            yield from self._python(run)
        nightly = settings.get("torch-channel") == "nightly"
        torches = settings.get("torch-version", ["nightly" if nightly else "latest"])
        torch = from_matrices.torch_of(run)
        if f"{torch}+{run.variant}" in torches:
            return
        if torch == "nightly" and torch not in torches:
            yield "No cell has torch's nightly. --watch-nightly tests one cell with it each day."
        elif torch not in torches:
            yield f"No cell has torch {torch}{run.variant and f' for {run.variant}'}."
        elif self.found.compiled and run.variant not in ("", "cpu"):
            yield f"{run.variant} is built only while torch has it. To choose, set variant."
        if run.compiler and run.compiler not in settings.get("compiler", ["gcc"]):
            yield f"No cell has the compiler {run.compiler}."

    def _variables(self, run: Run) -> Iterator[str]:
        carried = {**self.settings.get("environment", {}), **self.migration.secrets}
        if not run.did("wheel", "tests"):
            carried |= self.settings.get("sdist-environment", {})
        named = run.variables.get("TORCH_CUDA_ARCH_LIST", "")
        if named.replace(";", " ").split() == self.settings.get("cuda-architectures"):
            carried["TORCH_CUDA_ARCH_LIST"] = named
        if run.tests:
            # One that the build reads is not carried by giving it to the tests.
            recipe = self.found.project.build_text if self.found.compiled else ""
            own = suites.Suite.of(run, self.found).variables
            carried |= {name: value for name, value in own if name not in recipe}

        def is_read(name: str) -> bool:
            return name in run.test_variables or name in self.found.project.build_text

        lost = [
            name
            for name, value in (run.variables | run.test_variables).items()
            if carried.get(name) != value and not _OF_TOOLS.fullmatch(name)
            if not (name.endswith("_EXTRA_INDEX_URL") and known.TORCH_INDEX.fullmatch(value))
            if not (run.job.reads(name) and name not in self.found.project.build_text)
            if not (run.did("pypi") and SECRET.findall(value) == [run.pypi_secret])
            if not (name in ("GITHUB_TOKEN", "GH_TOKEN") and not is_read(name))
            if name not in str(lookup(run.coverage_step, "with", "env_vars")).split(",")
        ]
        if lost:
            yield f"The variables {', '.join(sorted(lost))} are not carried over."

    def _uploads(self, run: Run) -> Iterator[str]:
        wheels = self.wheels
        if run.did("pypi") and not wheels.to_pypi:
            yield "Keep its upload to PyPI: the new workflow has none."
        elif run.did("pypi") and wheels.publish != "pypi" and run.does.keys() != {"pypi", "sdist"}:
            yield "Only the source distribution goes to PyPI, and no wheel."
        elif run.did("pypi") and "distribution-name" in self.settings:
            yield "The wheels get other names on PyPI."
        if run.did("pypi") and wheels.to_pypi and run.pypi_secret not in ("", wheels.pypi_secret):
            yield f"The upload to PyPI does not use its secret {run.pypi_secret}."
        if run.did("sdist") and wheels.publish == "none":
            yield "The new workflow makes no source distribution."
        if run.did("release") and wheels.publish == "none":
            yield "The new workflow makes no GitHub Release."
        when = run.does.get("pypi", set()) | run.does.get("release", set())
        if others := when - {"tag", "release"} - wheels.also_publishes:
            yield f"The new workflow does not publish on {', '.join(sorted(others))}."
        if run.did("codecov") and not (wheels.coverage_step and "test-coverage" in self.settings):
            yield "The upload of coverage is not carried over."
        if run.did("deploy") and not (self.docs and self.docs.deploys):
            yield "The docs are not deployed. --deploy-docs takes over gh-pages."
        elif others := run.does.get("deploy", set()) - {"push", "workflow_dispatch"}:
            yield f"The docs are not deployed on {', '.join(sorted(others))}."
        if run.job.body.get("environment") and run.environment != wheels.environment:
            yield f"The rules of its environment {run.environment} guard no new job."

    def _commands_on_requests(self) -> list[str]:
        entries = self.settings.get("overrides", ())
        return [e.get("test-command") for e in entries if e["select"] == suites.ON_REQUESTS]

    def _needs(self, run: Run) -> Iterator[str]:
        if run.tests:
            if suites.Suite.of(run, self.found) not in self.suites:
                yield f"`{' && '.join(run.tests)}` is not run with this job's requirements."
            elif suites.on_requests(run) not in ("", *self._commands_on_requests()):
                yield f"Pull requests run all of `{' && '.join(run.tests)}`."
            return
        kind = "docs" if run.did("docs") else "build"
        have = [str(e) for key, v in self.settings.items() if kind in key for e in listed(v)]
        have += [*self.settings.get("companions", ()), "docs/requirements.txt"]
        have += str(self.docs.inputs.get("companions")).split(",") if self.docs else []
        needs = run.needs
        wanted = [*needs.packages, *needs.files, *needs.extras, *needs.groups]
        # A wheel that has no code to compile needs only what its backend asks for.
        matters = kind == "docs" or (self.found.compiled and run.did("wheel"))
        lost = [e for e in wanted if e not in have and e not in suites.TOOLS]
        if matters and lost:
            yield f"The {kind} job does not install {', '.join(lost)}."

    def losses(self, run: Run) -> Iterator[str]:
        if run.on_other_device or (run.on_gpu and not self._has_gpu(run)):
            yield f"No test runs on its runner {run.runner}. See test-runner."
            return
        if not run.platform and not run.on_gpu and "uses" not in run.job.body:
            yield f"Its runner {run.runner or '(none)'} is not carried over."
        yield from run.unread
        if run.did("tests") or (run.did("wheel") and self.found.compiled):
            yield from self._cell(run)
        elif run.platform not in ("", "linux-x86_64"):
            yield f"It is not done on {run.platform}."
        if run.did("docs") and not self.docs:
            yield "The docs are not built."
        yield from self._needs(run)
        yield from self._variables(run)
        yield from self._uploads(run)
        if run.did("test-infra"):
            yield "The upload to PyTorch's index is not carried over, and the cells may differ."
        for line in self.migration.left:
            is_cibuildwheels = re.match(r"(?i)\S*(cibw_|cibuildwheel)", line)
            is_own = run.did("test-infra") and line.startswith(f"{run.job.file}:")
            if is_own or (is_cibuildwheels and run.did("cibuildwheel")):
                yield line
        callers = [self.wheels] if run.is_for_wheels else []
        callers += [self.docs] if self.docs and run.did("docs", "preview") else []
        for caller in callers:
            for each in triggers.missing(run.job.triggers, run.occasions, caller.events):
                yield f"No new workflow starts on {each}."
        if self.kept:
            yield f"{', '.join(self.kept)} kept its own content, which init did not compare."


def _judged(job: WorkflowJob, runs: Sequence[Run], new: Successor) -> tuple[bool, list[str]]:
    """Whether any of the job's work is done, and what is lost."""
    if not job.name:
        return False, ["The file cannot be read, or has no jobs."]
    if job.file in new.copied:
        return True, list(drop_in.losses(job, new.found.project.directory))
    own = [run for run in runs if run.job is job and run.occasions]
    if job in new.wheels.lint_jobs:
        lost = triggers.missing(job.triggers, triggers.occasions(job.triggers), new.wheels.events)
        reasons = [f"No new workflow starts on {each}." for each in lost]
        return True, reasons + [f"{each} kept its own content." for each in new.kept]
    if job.called_file:
        inner = dict.fromkeys(run.job for run in runs if run.job.caller is job)
        results = {each: _judged(each, runs, new) for each in inner}
        reasons = [
            f"It calls {each.name} of {each.file}, which is not replaced in full."
            for each, (taken, losses) in results.items()
            if losses or not taken
        ]
        reasons += [line for run in own for line in run.unread]
        return any(taken for taken, _ in results.values()), reasons
    taken = any(map(new.takes, own))
    if not taken and all(run.on_cpu for run in own):
        return False, []
    return taken, [line for run in own for line in new.losses(run)]


def entries(jobs: Sequence[WorkflowJob], runs: Sequence[Run], new: Successor) -> list[Entry]:
    """One entry for each job, however often its workflow is called."""
    results: dict[tuple[str, str], list[tuple[bool, list[str]]]] = {}
    for job in jobs:
        results.setdefault((job.file, job.name), []).append(_judged(job, runs, new))
    found = []
    for (file, name), calls in sorted(results.items(), key=lambda pair: pair[0][0]):
        reasons = [e for taken, lost in calls for e in lost or ([] if taken else [_UNKNOWN_WORK])]
        verdict = KEEP if not any(taken for taken, _ in calls) else PARTLY if reasons else REPLACED
        found.append(
            Entry(workflow=file, job=name, verdict=verdict, reasons=list(dict.fromkeys(reasons)))
        )
    by_name = {(each["workflow"], each["job"]): each for each in found}
    # Deleting a job would break those that wait for it.
    waits = [(by_name[job.file, job.name], name) for job in jobs for name in job.needed]
    for entry, name in waits:
        needed = by_name.get((entry["workflow"], name))
        if entry["verdict"] == REPLACED and needed and needed["verdict"] == KEEP:
            entry["verdict"] = PARTLY
            entry["reasons"].append(f"The new workflow does not wait for the job {name}.")
    for job in reversed(jobs):
        own, outer = (
            by_name[job.file, job.name],
            job.caller and by_name[job.caller.file, job.caller.name],
        )
        if outer and outer["verdict"] == REPLACED and own["verdict"] != REPLACED:
            outer["verdict"] = PARTLY
            outer["reasons"].append(
                f"It calls {job.name} of {job.file}, which is not replaced in full."
            )
    return found


def _sizes(runs: Sequence[Run], new: Successor) -> str:
    """How many wheels and jobs there were and are. Only torch's index knows some of the factors."""
    settings, found = new.settings, new.found
    once = settings.get("build-once", ())
    factors = {
        "Python": settings.get("python-version"),
        "torch": settings.get("torch-version", [""]),
        "variant": None if "live-variants" in settings else [""],
        "compiler": settings.get("compiler", [""]),
        "platform": str(new.wheels.inputs.get("platform")).split(","),
    }

    def count(without: Sequence[str]) -> str:
        own = {name: each for name, each in factors.items() if name not in without}
        number = 1
        for each in filter(None, own.values()):
            number *= len(each)
        unknown = " and ".join(name for name, each in own.items() if not each)
        return f"{number}{unknown and f' for each {unknown}'}"

    shared = [
        name for claim, name in (("abi3", "Python"), ("stable-abi", "torch")) if claim in once
    ]
    started = [run for run in runs if run.occasions and not run.job.called_file]
    built = sum(run.did("wheel") for run in started)
    hidden = any(run.did("cibuildwheel", "test-infra") or run.job.matrix is None for run in started)
    shards = len(settings.get("test-shards", [""]))
    wheels = count(shared if found.compiled else list(factors))
    return (
        f"Before: {'at least ' * hidden}{len(started)} jobs, of which {built} build wheels.\n"
        f"After, for a release, at most: wheels, {wheels}; "
        f"test jobs, {count([])}{f', times {shards} shards' * (shards > 1)}."
    )


def text(ledger: Sequence[Entry], runs: Sequence[Run], new: Successor) -> str:
    lines = ["", "The old jobs:"]
    for entry in ledger:
        lines.append(f"- {entry['workflow']}, {entry['job'] or 'the file'}: {entry['verdict']}")
        reasons = [each for each in entry["reasons"] if each != _UNKNOWN_WORK]
        lines += [f"    {each}" for each in reasons[:6]]
        lines += [f"    And {len(reasons) - 6} more, which --json lists."] * (len(reasons) > 6)
    needed = {each["workflow"] for each in ledger if each["verdict"] != REPLACED}
    for run in runs:
        if needed & {each.file for each in run.job.chain}:
            needed.add(run.job.file)
    done = ", ".join(sorted({each["workflow"] for each in ledger} - needed))
    lines += ["", f"You can delete {done}." if done else "No old workflow can be deleted yet."]
    return "\n".join([*lines, _sizes(runs, new)])
