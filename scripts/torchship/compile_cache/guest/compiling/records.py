"""The shapes of the JSON that torchship and the compiler wrappers pass to each other.

The wrappers import this only for type checking, as `typing` would slow every compile.
"""

from __future__ import annotations

from typing import TypedDict


class Plan(TypedDict):
    """What torchship tells every compiler call of one build on Linux."""

    # The real command for cc, c++ and the GPU's compiler, and the script that stands for it.
    tools: dict[str, list[str]]
    wrappers: dict[str, str]
    nvcc_takes_seed: bool
    # Flags for linking a shared library, and for compiling.
    linker: list[str]
    prefix_maps: list[str]
    # Whether to add debug information with real paths, and to strip nothing.
    for_debugger: bool

    # ccache's command (empty without one), its variables, and what it takes for the compiler.
    ccache: list[str]
    settings: dict[str, str]
    identity: str
    gpu_identity: str
    # It is the same for the builds that differ only by their Python.
    build: str
    # Paths below these are made relative.
    bases: list[str]

    # The header to precompile for each source, and whether to force it on files that lack it.
    headers: dict[str, str]
    forces_header: bool
    # The folder of Python.h, and a neutral link to each folder that is named after the Python.
    python_headers: str
    links: dict[str, str]
    # Each path by which a compile may reach the folder of Python.h.
    python_paths: list[str]
    # For each header that has a blank one, the folder with that. Empty if files stay tied.
    blanks: dict[str, str]
    # Headers that `__has_include` may test, and the folders that the compiler searches unasked.
    asked_for: list[str]
    searched: list[str]

    # The sources, the environment, and the toolchain's own files.
    root: str
    prefix: str
    folder: str
    # Folders: of the programs that ccache calls, of each call's files, and of the locks.
    hooks: str
    scratch: str
    lock_dir: str
    # The log, with one `LogEntry` to a line.
    calls: str
    # When the build began, by the file system's clock.
    started: float


class CacheOnlyPlan(TypedDict):
    """What torchship tells every compiler call of one build on macOS."""

    ccache: str
    settings: dict[str, str]
    # The names of variables whose values are part of each object's key.
    keys: list[str]
    hooks: str
    # The log of calls that went around the cache.
    not_cached: str


class _Claimed(TypedDict, total=False):
    # The descriptor of the object's lock, which a call that goes through ccache holds.
    claim: int


class Call(_Claimed):
    """One call of a compiler. `object` names it alike in every build."""

    tool: str
    words: list[str]
    sources: list[str]
    source: str
    output: str
    object: str
    # Why it cannot go through the cache, or ''.
    obstacle: str
    # Whether its words put blank headers before Python's.
    is_attempt: bool


class UsedNames(TypedDict):
    """The words of a file's own code. `capitals` may be macros, and are in its strings too."""

    code: list[str]
    directives: list[str]
    capitals: list[str]


class PythonNames(TypedDict):
    macros: list[str]
    declared: list[str]


class Facts(TypedDict, total=False):
    """What is known of how an object came to be."""

    # ccache keeps these six with the object, so their names must stay.
    seconds: float
    # The include that leads to a header of Python's.
    tie: str
    # Whether nvcc's object was put together from cached architectures.
    assembled: bool
    # Of a compile with blank headers: what each Python must not have, or why it was refused.
    used: UsedNames
    refused: str
    needs_python: bool

    obstacle: str
    # The counters that ccache raised.
    ccache: list[str]


class LogEntry(Facts):
    """A finished call. `spent` is its own CPU time, even where the cache served it."""

    names: list[str]
    object: str
    digest: str
    is_own: bool
    words: list[str]
    failed: bool
    spent: float


class SurveyEntry(TypedDict):
    """How to make a compile later that a survey answered with an empty object."""

    object: str
    source: str
    command: list[str]
    cwd: str
    variables: dict[str, str]
    parts: list[str]
