"""Reads what the wrappers noted of a build's compiler calls."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.compile_cache.guest.compiling import hidden_inputs, survey
from torchship.compile_cache.guest.compiling.records import LogEntry, SurveyEntry
from torchship.compile_cache.model import CacheUse, Compiled, Deferred

_CPU_FLAG = re.compile(
    r"(?<![\w-])-m(?:(?:arch|cpu)=[\w.+-]+"
    r"|(?:avx|amx|sse[34]|ssse3|fma|f16c|bmi|popcnt|lzcnt|movbe|aes|vaes|pclmul|sha|gfni)[\w.-]*)"
)

_HITS = {"direct_cache_hit", "preprocessed_cache_hit"}
_REMOTE_FAULTS = {"remote_storage_error", "remote_storage_timeout"}
# ccache's counters that say what happened on the way, and not why it gave up.
_ON_THE_WAY = re.compile(r"(local|remote)_storage_.*|.*cache_(hit|miss)|missing_cache_file|recache")
_OBSTACLES = {
    "unsupported_code_directive": hidden_inputs.ASSEMBLER,
    "unsupported_compiler_option": "ccache does not support one of its flags",
    "unsupported_source_language": "ccache does not know its language",
    "could_not_use_precompiled_header": "it uses a precompiled header of the project's",
    "could_not_use_modules": "it uses C++ modules",
    "disabled": "ccache is turned off, by CCACHE_DISABLE or by a comment in the file",
}


def _compiled(entry: LogEntry, name: str) -> Compiled:
    counters = entry.get("ccache", [])
    is_hit = not _HITS.isdisjoint(counters)
    refusals = [each for each in counters if not is_hit and not _ON_THE_WAY.fullmatch(each)]
    told = (_OBSTACLES.get(each, f"ccache says: {each.replace('_', ' ')}") for each in refusals)
    return Compiled(
        name=name,
        object=entry["object"],
        digest=entry["digest"],
        was_cached=is_hit or entry.get("assembled", False),
        seconds=entry.get("seconds", 0.0),
        python_header=entry.get("tie", ""),
        tied_because=entry.get("refused", ""),
        obstacle=entry.get("obstacle") or next(told, ""),
    )


def _deferred(noted: SurveyEntry) -> Deferred:
    def command(parts: Sequence[str]) -> tuple[Sequence[str], Mapping[str, str]]:
        return noted["command"], {**noted["variables"], survey.PARTS_VARIABLE: " ".join(parts)}

    return Deferred(
        object=noted["object"],
        source=Path(noted["source"]),
        cwd=Path(noted["cwd"]),
        parts=tuple(noted["parts"]),
        command=command,
    )


@dataclass(frozen=True)
class CallLog:
    """The wrappers' log. Calls that only try the compiler out are not in it."""

    path: Path

    def _entries(self) -> list[LogEntry]:
        lines = self.path.read_text().splitlines() if self.path.exists() else ()
        return [entry for entry in map(json.loads, lines) if not entry["failed"]]

    def cache_use(self) -> CacheUse:
        entries = self._entries()
        files = [_compiled(entry, name) for entry in entries for name in entry["names"]]
        hits = sum(each.was_cached for each in files)
        failed = any(_REMOTE_FAULTS.intersection(each.get("ccache", ())) for each in entries)
        return CacheUse(hits, len(files) - hits, files, failed, sum(e["spent"] for e in entries))

    def cpu_flags(self) -> tuple[str, ...]:
        found: set[str] = set()
        for entry in self._entries():
            if entry["is_own"]:
                # Of several -march flags, the last one counts.
                flags = _CPU_FLAG.findall(" ".join(entry["words"]))
                found.update({flag.partition("=")[0]: flag for flag in flags}.values())
        return tuple(sorted(found))

    @property
    def _survey(self) -> Path:
        return self.path.with_name("survey")

    def survey_variables(self) -> Mapping[str, str]:
        self._survey.mkdir(parents=True, exist_ok=True)
        return {survey.VARIABLE: str(self._survey)}

    def deferred(self) -> list[Deferred]:
        return [_deferred(json.loads(path.read_text())) for path in self._survey.iterdir()]
