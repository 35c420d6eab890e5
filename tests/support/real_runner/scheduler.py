"""Orders a workflow's jobs as GitHub's server does, with GitHub's parser and evaluator."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from support import github_js

# The parser's form of YAML: a plain value, or a dictionary with one of these types.
Token = Any
SEQUENCE, MAPPING, EXPRESSION = 1, 2, 3
_EMPTY = {"string": "", "boolean": False, "number": 0}


def fields(token: Token) -> dict[str, Token]:
    pairs = token.get("map", ()) if isinstance(token, dict) else ()
    return {pair["Key"]: pair["Value"] for pair in pairs if isinstance(pair["Key"], str)}


def evaluated(token: Token, contexts: Mapping[str, Any]) -> Any:
    if not isinstance(token, dict):
        return token
    if token["type"] == EXPRESSION:
        return github_js.value(token["expr"], contexts)
    if token["type"] == SEQUENCE:
        return [evaluated(item, contexts) for item in token.get("seq", ())]
    return {key: evaluated(value, contexts) for key, value in fields(token).items()}


def condition(token: Token) -> str:
    text = token["expr"] if isinstance(token, dict) else _text("true" if token is None else token)
    has_status = re.search(r"\b(success|failure|cancelled|always)\(", text)
    return text if has_status else f"success() && ({text})"


def events(workflow: Path) -> list[str]:
    named = evaluated(fields(github_js.tokens(workflow))["on"], {})
    return [named] if isinstance(named, str) else list(named)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


@dataclass(frozen=True)
class Job:
    """One leg of a job. `workflow` has the top-level keys of its file."""

    id: str
    title: str
    tokens: Mapping[str, Token]
    workflow: Mapping[str, Token]
    contexts: Mapping[str, Any]
    secrets: Mapping[str, str]

    def setting(self, key: str) -> Any:
        return evaluated(self.tokens.get(key), {**self.contexts, "secrets": self.secrets})


@dataclass(frozen=True)
class Outcome:
    """`is_new` if it ran in this attempt. `inner` are the results of the jobs that it called."""

    result: str
    outputs: Mapping[str, str] = field(default_factory=dict)
    is_new: bool = True
    inner: tuple[str, ...] = ()


def _joined(results: list[str]) -> str:
    return next(each for each in ("failure", "cancelled", "success", "skipped") if each in results)


@dataclass
class Scheduler:
    """`work` runs a job, and `find` gives the file that a job `uses`.

    `passed` has the jobs that an earlier attempt finished, by title. With `skips_spread`, a job
    that is skipped inside a call counts against what needs that call: only GitHub knows if it does.
    """

    github: Mapping[str, Any]
    variables: Mapping[str, str]
    work: Callable[[Job], Outcome]
    find: Callable[[str], Path]
    passed: dict[str, Outcome] = field(default_factory=dict)
    skips_spread: bool = False
    is_cancelled: bool = False
    faults: list[str] = field(default_factory=list)

    def run(
        self,
        path: Path,
        inputs: Mapping[str, Any],
        secrets: Mapping[str, str],
        prefix: str = "",
        *,
        again: bool = False,
    ) -> Outcome:
        """With `again`, a job that this call needs has run in this attempt."""
        top = fields(github_js.tokens(path))
        trigger = "workflow_call" if prefix else self.github["event_name"]
        interface = fields(fields(top["on"]).get(trigger))
        shared = {"github": self.github, "vars": self.variables}
        shared["inputs"] = _typed(evaluated(interface.get("inputs"), shared) or {}, inputs, path)
        jobs = {name: fields(token) for name, token in fields(top["jobs"]).items()}
        needs = {name: _listed(evaluated(job.get("needs"), {})) for name, job in jobs.items()}
        done: dict[str, Outcome] = {}
        above: dict[str, set[str]] = {}
        for name in TopologicalSorter(needs).static_order():
            above[name] = {each for need in needs[name] for each in (need, *above[need])}
            earlier = [done[each] for each in above[name]]
            contexts = {**shared, "needs": {each: _context(done[each]) for each in needs[name]}}
            job = Job(name, prefix, jobs[name], top, contexts, secrets)
            repeat = again or any(each.is_new for each in earlier)
            if github_js.value(condition(jobs[name].get("if")), contexts, self._status(earlier)):
                done[name] = self._legs(job, again=repeat)
            else:
                done[name] = Outcome("skipped", is_new=False)
        contexts = {**shared, "jobs": {name: _context(each) for name, each in done.items()}}
        outputs = evaluated(interface.get("outputs"), contexts) or {}
        results = [each.result for each in done.values()]
        return Outcome(
            _joined(results),
            {name: _text(output["value"]) for name, output in outputs.items()},
            any(each.is_new for each in done.values()),
            tuple(results),
        )

    def _status(self, earlier: list[Outcome]) -> dict[str, bool]:
        """These look at all that a job depends on, however far back."""
        results = {each.result for each in earlier}
        results.update(r for each in earlier for r in each.inner if self.skips_spread)
        return {
            "success": results <= {"success"} and not self.is_cancelled,
            "failure": "failure" in results,
            "cancelled": self.is_cancelled,
        }

    def _legs(self, job: Job, *, again: bool) -> Outcome:
        try:
            rows = _rows(evaluated(fields(job.tokens.get("strategy")).get("matrix"), job.contexts))
        except ValueError as error:
            self.faults.append(f"The matrix of {job.title}{job.id} is not valid: {error}")
            return Outcome("failure")
        legs = []
        for index, row in enumerate(rows):
            strategy = {"job-index": index, "job-total": len(rows)}
            contexts = {**job.contexts, "matrix": row, "strategy": strategy}
            title = f"{job.title}{evaluated(job.tokens.get('name'), contexts) or job.id}"
            leg = Job(job.id, title, job.tokens, job.workflow, contexts, job.secrets)
            legs.append(self._leg(leg, f"{title} {index}", again=again))
        return Outcome(
            _joined([each.result for each in legs]),
            {name: value for each in legs for name, value in each.outputs.items()},
            any(each.is_new for each in legs),
            tuple(result for each in legs for result in each.inner),
        )

    def _leg(self, job: Job, key: str, *, again: bool) -> Outcome:
        if called := job.tokens.get("uses"):
            secrets = {name: _text(value) for name, value in (job.setting("secrets") or {}).items()}
            inputs = job.setting("with") or {}
            return self.run(self.find(called), inputs, secrets, f"{job.title} / ", again=again)
        if key in self.passed and not again:
            return Outcome("success", self.passed[key].outputs, is_new=False)
        outcome = self.work(job)
        if outcome.result == "success":
            self.passed[key] = outcome
        elif outcome.result == "failure" and job.setting("continue-on-error"):
            return Outcome("success", outcome.outputs)
        return outcome


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _context(outcome: Outcome) -> dict[str, Any]:
    return {"result": outcome.result, "outputs": outcome.outputs}


def _typed(declared: Mapping[str, Any], given: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if unknown := given.keys() - declared.keys():
        raise ValueError(f"{path.name} has no input {', '.join(unknown)}")
    inputs = {}
    for name, details in declared.items():
        kind = details.get("type", "string")
        value = given.get(name, details.get("default", _EMPTY.get(kind, "")))
        inputs[name] = _text(value) if kind == "string" else value
    return inputs


def _rows(matrix: Mapping[str, list[Any]] | None) -> list[Any]:
    if matrix is None:
        return [None]
    axes = {name: values for name, values in matrix.items() if name != "include"}
    assert "exclude" not in axes and not (axes and "include" in matrix), "not imitated"
    product = (dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values()))
    rows = list(product) if axes else matrix.get("include", [])
    if not 0 < len(rows) <= 256:
        raise ValueError(f"it has {len(rows)} rows")
    return rows
