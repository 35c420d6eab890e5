"""Loads each shared object and imports each package, and writes what happened as JSON lines.

torch is imported once, and every attempt runs in a fork. So a crash ends one attempt only, and
two libraries that register the same operators never meet.
"""

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import importlib.machinery
import importlib.util
import json
import mmap
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from typing import Any, Callable

MISSING = re.compile(r"undefined symbol: ([^\s,]+)|([^\s:]+): cannot open shared object file")


def emit(**event: Any) -> None:
    with open(sys.argv[2], "a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def mapped_files() -> list[str]:
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        return sorted({line[line.index("/") : -1] for line in maps if "/" in line})


def attempt(work: Callable[[], Any]) -> dict[str, Any]:
    try:
        return {"error": "", "value": work(), "mapped": mapped_files()}
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (os.path.dirname(__file__), "<frozen importlib", os.path.dirname(importlib.__file__))
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        summary = traceback.format_exception_only(type(error), error)
        return {"error": "".join(summary).strip(), "trace": "".join(traceback.format_list(theirs))}


def isolated(work: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Run `work` in a fork, and return its `value` or `error`, and its `output`."""
    with tempfile.TemporaryFile("w+") as answer, tempfile.TemporaryFile() as printed:
        child = os.fork()
        if child == 0:
            try:
                for stream in (1, 2):
                    os.dup2(printed.fileno(), stream)
                json.dump(attempt(lambda: work(*arguments)), answer)
                for file in (answer, sys.stdout, sys.stderr):
                    file.flush()
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        printed.seek(0)
        result: dict[str, Any] = json.loads(answer.read() or "{}")
        if os.WIFSIGNALED(status):
            result = {"error": f"crashed with {signal.Signals(os.WTERMSIG(status)).name}"}
        elif not result:
            result = {"error": f"ended the process with exit code {os.WEXITSTATUS(status)}"}
        output = re.sub(
            r"(?m)^(Extension modules: .*|  File .*(probe\.py|new_user\.py|runpy|importlib).*)\n",
            "",
            printed.read(1 << 20).decode(errors="replace"),
        )
        return {**result, "output": output[:4000].strip()}


def module_name(path: str, site: str) -> str:
    """The name under which Python would import this file, or ''."""
    relative = os.path.relpath(path, site)
    for suffix in importlib.machinery.EXTENSION_SUFFIXES:
        parts = relative[: -len(suffix)].split(os.sep)
        if relative.endswith(suffix) and all(part.isidentifier() for part in parts):
            return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
    return ""


def load(path: str, site: str, *, first: tuple[str, ...] = (), by_name: bool = False) -> None:
    for sibling in first:
        ctypes.CDLL(sibling, os.RTLD_NOW | os.RTLD_GLOBAL)
    library = ctypes.CDLL(path, os.RTLD_NOW)
    name = module_name(path, site)
    if not name or not hasattr(library, "PyInit_" + name.rpartition(".")[2]):
        return
    try:
        if by_name:
            importlib.import_module(name)
        else:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    except SystemError as error:
        # Operator libraries often carry a PyInit that returns NULL, only to please a linker.
        if "without raising an exception" not in str(error):
            raise


def load_after_packages(paths: list[str], site: str, packages: list[str]) -> dict[str, Any]:
    """A package may prepare the way for its libraries, by loading what they depend on."""
    for package in packages:
        with suppress(Exception):
            importlib.import_module(package)
    results = {}
    for path in paths:
        emit(event="start", kind="load", name=path)
        results[path] = isolated(lambda each: load(each, site, by_name=True), path)
    return results


def supplies(path: str, error: str) -> bool:
    """Whether the library may hold what the loader's message says is missing."""
    missing = MISSING.search(error)
    if not missing or not missing[1]:
        return bool(missing and os.path.basename(path) == missing[2])
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(missing[1].encode() + b"\0") >= 0


def load_after_siblings(path: str, site: str, results: dict[str, Any]) -> bool:
    """Look for libraries of the wheel that make this one load, and note them in its result."""
    first: tuple[str, ...] = ()
    error = results[path]["error"]
    for _ in results:
        for sibling, known in results.items():
            if known["error"] or sibling in first or not supplies(sibling, error):
                continue
            chain = (*first, *known.get("after", ()), sibling)
            result = isolated(lambda each: load(path, site, first=each), chain)
            if not result["error"]:
                results[path] = {**result, "after": chain}
                return True
            if result["error"] != error:
                first, error = chain, result["error"]
                break
        else:
            break
    return False


def timed(kind: str, name: str, work: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    emit(event="start", kind=kind, name=name)
    started = time.monotonic()
    return {**isolated(work, *arguments), "seconds": time.monotonic() - started}


def load_all(paths: list[str], site: str, packages: list[str]) -> dict[str, Any]:
    results = {path: timed("load", path, load, path, site) for path in paths}
    # A bundled library often relies on the RPATH of the one that needs it.
    mapped = {file for result in results.values() for file in result.get("mapped", ())}
    for path in paths:
        real = os.path.realpath(path)
        if real in mapped and "cannot open shared" in results[path]["error"]:
            users = (r["mapped"] for r in results.values() if real in r.get("mapped", ()))
            results[path].update(error="", mapped=next(users))

    def failed() -> list[str]:
        return [path for path in paths if results[path]["error"]]

    if failed():
        again = timed("import", ", ".join(packages), load_after_packages, failed(), site, packages)
        for path, result in again.get("value", {}).items():
            if not result["error"]:
                results[path] = result
    while any(load_after_siblings(path, site, results) for path in failed()):
        pass
    return results


def imported_version(name: str) -> str:
    version = getattr(importlib.import_module(name), "__version__", "")
    return str(version) if isinstance(version, str) else ""


def describe_torch() -> dict[str, Any]:
    import torch

    def count_devices() -> int:
        backends = [getattr(torch, name, None) for name in ("cuda", "xpu")]
        return sum(each.device_count() for each in backends if each and each.is_available())

    return {
        "version": str(torch.__version__),
        "cxx11_abi": getattr(getattr(torch, "_C", None), "_GLIBCXX_USE_CXX11_ABI", None),
        # A fork, because a process that has asked the driver can no longer fork safely.
        "devices": isolated(count_devices).get("value") or 0,
    }


def main() -> None:
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    faulthandler.enable()
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    for library in request.get("load_first", ()):
        ctypes.CDLL(library)
    if request["torch"]:
        emit(event="start", kind="import", name="torch")
        emit(event="torch", **attempt(describe_torch))
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    site, imports = request["site"], request["imports"]
    for path, result in load_all(request["libraries"], site, request["packages"]).items():
        emit(event="result", kind="load", name=path, **result)
    for name in imports:
        emit(
            event="result",
            kind="import",
            name=name,
            **timed("import", name, imported_version, name),
        )
    emit(event="end")
    # Tearing torch down takes long, and says nothing about the wheel.
    os._exit(0)


if __name__ == "__main__":
    main()
