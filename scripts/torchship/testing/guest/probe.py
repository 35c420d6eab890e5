"""Loads each shared object and imports each package, and writes what happened as JSON lines.

Every attempt has a process of its own. So a crash ends one attempt only, and two libraries that
register the same operators never meet. That is a fork, with torch already imported, unless the
request has the words that `start` a new Python.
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
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from torchship.testing.guest.torchship_mapped import mapped_files
else:
    from torchship_mapped import mapped_files

MISSING = re.compile(
    r"(?:undefined symbol: |not found in flat namespace .)([^\s,')]+)"
    r"|([^\s:/']+)(?:: cannot open shared object file|'?\n +Referenced from)"
)
LACKS_A_LIBRARY = re.compile(r"cannot open shared|Library not loaded|Could not find module")
GIL_ENABLED = re.compile(r"The global interpreter lock .* to load module '([^']+)'")
NOW, GLOBAL = getattr(os, "RTLD_NOW", 0), getattr(os, "RTLD_GLOBAL", 0)
request: dict[str, Any] = {}
# What this process has imported, and a new one must import too.
prepared: list[str] = []
# The module for which a free-threaded Python has turned the GIL on.
gil_modules: list[str] = []


def emit(**event: Any) -> None:
    with open(sys.argv[2], "a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def watch_gil() -> None:
    """Only Python's warning tells the module from those that it imports in turn."""
    show = warnings.showwarning

    def note(message: Any, *arguments: Any, **more: Any) -> None:
        gil_modules.extend(GIL_ENABLED.findall(str(message)))
        show(message, *arguments, **more)

    warnings.showwarning = note
    warnings.filterwarnings("always", GIL_ENABLED.pattern)


def attempt(work: Callable[[], Any]) -> dict[str, Any]:
    try:
        return {"error": "", "value": work(), "mapped": sorted(mapped_files()), "gil": gil_modules}
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = (os.path.dirname(__file__), "<frozen importlib", os.path.dirname(importlib.__file__))
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        summary = traceback.format_exception_only(type(error), error)
        return {"error": "".join(summary).strip(), "trace": "".join(traceback.format_list(theirs))}


def answer(path: str, work: Callable[..., Any], arguments: Any) -> None:
    """The last thing that an attempt's process does."""
    try:
        with open(path, "w", encoding="utf-8") as file:
            json.dump(attempt(lambda: work(*arguments)), file)
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
    finally:
        os._exit(0)


def run_apart(path: str, printed: int, work: Callable[..., Any], arguments: Any) -> int:
    """The exit code, or the negated signal."""
    if request.get("start"):
        import subprocess

        with open(f"{path}.task", "w", encoding="utf-8") as file:
            json.dump([path, work.__name__, arguments, prepared], file)
        argv = [*request["start"], __file__, *sys.argv[1:3], file.name]
        return subprocess.call(argv, stdout=printed, stderr=printed)
    if (child := os.fork()) == 0:
        for stream in (1, 2):
            os.dup2(printed, stream)
        answer(path, work, arguments)
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def isolated(work: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Run a function of this file apart, and return its `value` or `error`, and its `output`."""
    handle, path = tempfile.mkstemp(dir=os.path.dirname(sys.argv[2]))
    with open(handle, encoding="utf-8") as written, tempfile.TemporaryFile() as printed:
        code = run_apart(path, printed.fileno(), work, arguments)
        printed.seek(0)
        result: dict[str, Any] = {} if code else json.loads(written.read() or "{}")
        if code < 0:
            result = {"error": f"crashed with {signal.Signals(-code).name}"}
        elif code >= 0xC0000000:
            result = {"error": f"crashed with the exception {code:#x}"}
        elif not result:
            result = {"error": f"ended the process with exit code {code}"}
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


def load(path: str, site: str, first: tuple[str, ...] = (), by_name: bool = False) -> None:
    for sibling in first:
        ctypes.CDLL(sibling, NOW | GLOBAL)
    library = ctypes.CDLL(path, NOW)
    name = module_name(request.get("places", {}).get(path, path), site)
    if not name or not hasattr(library, "PyInit_" + name.rpartition(".")[2]):
        return
    try:
        if by_name:
            importlib.import_module(name)
        else:
            loader = importlib.machinery.ExtensionFileLoader(name, path)
            spec = importlib.util.spec_from_file_location(name, path, loader=loader)
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    except SystemError as error:
        # Operator libraries often carry a PyInit that returns NULL, only to please a linker.
        if "without raising an exception" not in str(error):
            raise


def prepare(packages: list[str]) -> None:
    for package in packages:
        with suppress(Exception):
            importlib.import_module(package)
    prepared.extend(packages)


def load_after_packages(paths: list[str], site: str, packages: list[str]) -> dict[str, Any]:
    """A package may prepare the way for its libraries, by loading what they depend on."""
    prepare(packages)
    results = {}
    for path in paths:
        emit(event="start", kind="load", name=path)
        results[path] = isolated(load, path, site, (), True)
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
            result = isolated(load, path, site, chain)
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
        if real in mapped and LACKS_A_LIBRARY.search(results[path]["error"]):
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


def count_devices() -> int:
    import torch

    backends = [getattr(torch, name, None) for name in ("cuda", "xpu")]
    mps = getattr(getattr(torch, "backends", None), "mps", None)
    found = sum(each.device_count() for each in backends if each and each.is_available())
    return int(found or bool(mps and mps.is_available()))


def gpu_architectures() -> list[str]:
    """Those of the NVIDIA and AMD GPUs that torch sees, such as '9.0' or 'gfx90a'."""
    import torch

    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    on_rocm = getattr(torch.version, "hip", None)
    return [each.gcnArchName if on_rocm else f"{each.major}.{each.minor}" for each in found]


def describe_torch() -> dict[str, Any]:
    import torch

    # Apart, because a process that has asked the driver can no longer fork safely.
    devices = isolated(count_devices).get("value") or 0
    return {
        "version": str(torch.__version__),
        "cxx11_abi": getattr(getattr(torch, "_C", None), "_GLIBCXX_USE_CXX11_ABI", None),
        "devices": devices,
        "architectures": isolated(gpu_architectures).get("value", []) if devices else [],
    }


def main() -> None:
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    faulthandler.enable()
    watch_gil()
    with open(sys.argv[1], encoding="utf-8") as file:
        request.update(json.load(file))
    for library in request.get("load_first", ()):
        ctypes.CDLL(library)
    if sys.argv[3:]:
        with open(sys.argv[3], encoding="utf-8") as file:
            path, name, arguments, packages = json.load(file)
        prepare(packages)
        answer(path, globals()[name], arguments)
    if request["torch"]:
        prepared.append("torch")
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
