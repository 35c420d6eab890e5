"""Starts as the Python of a user who has installed only the wheel, its requirements and torch.

    python -S new_user.py VIEW import MODULE LOG    imports the module before anything else
    python -S new_user.py VIEW run SCRIPT ...       runs the script

VIEW says what else the environment holds. This file imports only what every Python has loaded
by now, since a package may forget to import a module of the standard library too.
"""

from __future__ import annotations

import marshal
import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

    from torchship.testing.guest.torchship_mapped import mapped_files
else:
    from torchship_mapped import mapped_files


def is_under(path: str | None, places: set[str]) -> bool:
    while path and path not in places:
        path = path.rpartition(os.sep)[0]
    return bool(path)


class Entries:
    """What `os.scandir` returns, less the entries with the names that are `gone`."""

    def __init__(self, entries: Any, gone: set[str]) -> None:
        self.left = (each for each in entries if os.fsdecode(each.name) not in gone)
        self.close = entries.close

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self.left)

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Listing:
    """Stands in for `os.listdir` or `os.scandir`. As with those, a class does not bind it."""

    def __init__(self, real: Callable[[Any], Any], hidden: dict[str, set[str]]) -> None:
        self.real, self.hidden = real, hidden

    def __call__(self, path: Any = None) -> Any:
        found = self.real(path)
        is_named = path is not None and not isinstance(path, int)
        if not (is_named and (gone := self.hidden.get(os.path.realpath(os.fsdecode(path))))):
            return found
        if isinstance(found, list):
            return [name for name in found if os.fsdecode(name) not in gone]
        return Entries(found, gone)


def hide_packages(hidden: set[str], own_site: str) -> None:
    """Leave them out of each folder's listing, and only then let Python read site-packages.

    Imports, .pth files, metadata and searches for plugins all go by listings. So each carries on
    as it would without the package, such as to a copy that a later folder of sys.path has.
    """
    by_folder: dict[str, set[str]] = {}
    for path in hidden:
        folder, name = os.path.split(path)
        by_folder.setdefault(folder, set()).add(name)
    for other in (*site.getsitepackages([sys.base_prefix]), site.getusersitepackages()):
        folder = os.path.realpath(other)
        if folder.endswith("-packages") and folder != own_site and os.path.isdir(folder):
            by_folder[folder] = set(os.listdir(folder))
    for name in ("listdir", "scandir"):
        listing = Listing(getattr(os, name), by_folder)
        if listing.real in os.supports_fd:
            os.supports_fd.add(listing)
        for module in (os, sys.modules[os.name]):
            setattr(module, name, listing)
    # The importer asks for a package's __init__.py by name, and a namespace may have a stranger's.
    importer: Any = sys.modules["_frozen_importlib_external"]
    is_file = importer._path_isfile
    importer._path_isfile = lambda path: is_file(path) and os.path.realpath(path) not in hidden
    site.main()


def hide_libraries(view: dict[str, Any]) -> None:
    """Keep the wheel's code from opening the environment's libraries through ctypes."""
    own, standard = set(view["own_code"]), os.path.join(os.path.dirname(os.__file__), "ctypes")
    hidden = set(view["hidden"])

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "ctypes.dlopen" or not isinstance(arguments[0], (str, bytes)):
            return
        name = os.fsdecode(arguments[0])
        path = view["libraries"].get(os.path.normcase(os.path.basename(name)))
        if os.sep in name and is_under(os.path.realpath(name), hidden):
            path = os.path.realpath(name)
        if not path or (os.sep in name and os.path.realpath(name) != path):
            return
        caller = sys._getframe(1)
        while caller.f_back and caller.f_code.co_filename.startswith(standard):
            caller = caller.f_back
        if caller.f_code.co_filename not in own:
            return
        with_torch = view["conda_torch"] and "torch" in sys.modules
        loaded = (each for each in mapped_files() if each.startswith(view["site"]))
        if not with_torch and not any(os.path.basename(each).startswith(name) for each in loaded):
            raise OSError(f"{name}: cannot open shared object file: only this environment has it")

    sys.addaudithook(refuse)


def import_first(name: str, log: str, view: dict[str, Any]) -> None:
    """Python then shuts down as it would for a user, since a library may crash only there."""
    before_torch: list[str] = []
    opened: set[str] = set()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("ctypes.dlopen", "os.add_dll_directory") and arguments[0]:
            opened.add(os.path.realpath(os.fsdecode(arguments[0])))
        elif event == "import" and arguments[1]:
            # Only an extension module comes with its file.
            if is_under(path := os.path.realpath(arguments[1]), {view["site"]}):
                opened.add(path)
        elif event == "import" and arguments[0].partition(".")[0] == "torch" and not before_torch:
            before_torch.extend(mapped_files())

    sys.addaudithook(watch)
    try:
        __import__(name)
        version = getattr(sys.modules.get(name), "__version__", "")
        result: dict[str, Any] = {
            "error": "",
            "value": str(version) if isinstance(version, str) else "",
        }
    except BaseException as error:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        theirs = [f for f in frames[1:] if "importlib" not in f.filename]
        summary = traceback.format_exception_only(type(error), error)
        result = {
            "error": "".join(summary).strip(),
            "trace": "".join(traceback.format_list(theirs)),
        }
    mapped = sorted(mapped_files())
    has_torch = "torch" in sys.modules
    alone = before_torch if has_torch else mapped
    result.update(mapped=mapped, opened=sorted(opened), before_torch=alone, has_torch=has_torch)
    import json

    with open(log, "w", encoding="utf-8") as file:
        file.write(json.dumps(result) + "\n")


def main() -> None:
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    path, action, *arguments = sys.argv[1:]
    with open(path, "rb") as file:
        view = marshal.load(file)
    hide_packages(set(view["hidden"]), view["site"])
    hide_libraries(view)
    if action == "import":
        sys.argv[:] = ["-c"]
        # As with -c, a process that the package spawns is not to run this file again.
        del sys.modules["__main__"].__file__
        import_first(arguments[0], arguments[1], view)
        return
    import runpy

    sys.argv[:] = arguments
    runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main()
