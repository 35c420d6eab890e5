"""Gives this package the files of the build that fits the installed torch.

torchship merged several builds into one wheel. Where a file differs between them, its own place
holds a stand-in, and each build's copy lies beside that. This module leads `import` and `ctypes`
from the one to the other. It touches no other package's files, and does not import torch.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, FileFinder, ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping, Sequence

PREFIX, PYTHON_COPY = "_torchship_", "_py.build"
_SITE = os.path.dirname(os.path.abspath(__file__))
# By short name, each place with the path of its copy. That is empty if the build has no such file.
_places: dict[str, list[tuple[str, str]]] = {}


def _numbers(version: str) -> list[int]:
    return [int(each) for each in version.split(".")[:2] if each.isdigit()]


def choose(builds: Sequence[Mapping[str, Any]], torch: Mapping[str, Any]) -> int | None:
    """The place of the last build that fits. `torch` has the values of torch/version.py."""
    public = str(torch["__version__"]).partition("+")[0]
    minor, cuda = _numbers(public), _numbers(torch.get("cuda") or "")
    is_release = public.replace(".", "").isdigit()
    is_cpu = not (cuda or torch.get("hip") or torch.get("xpu"))
    # Where no build has kernels, a GPU's torch loses nothing by the CPU's build.
    takes_cpu = is_cpu or not any(each["cuda"] for each in builds)

    def fits(build: Mapping[str, Any]) -> bool:
        if build["exact"]:
            by_torch = public == build["exact"]
        elif build["minors"]:
            by_torch = is_release and minor in build["minors"]
        else:
            by_torch = minor >= build["oldest"]
        oldest_cuda = build["cuda"]
        by_variant = cuda[:1] == oldest_cuda[:1] and cuda >= oldest_cuda
        return bool(by_torch and (by_variant if oldest_cuda else takes_cpu))

    return max((place for place, build in enumerate(builds) if fits(build)), default=None)


def refusal(package: str, holds: str, torch: Mapping[str, Any]) -> str:
    gpus = {"cuda": f"CUDA {torch.get('cuda')}", "hip": "ROCm", "xpu": "XPU"}
    variant = next((gpus[each] for each in gpus if torch.get(each)), "CPU")
    installed = f"the installed torch {torch['__version__']} ({variant})"
    return f"{package} has no build for {installed}; it holds builds for {holds}."


def _installed_torch(package: str) -> Mapping[str, Any]:
    """A package may set variables before it imports torch, so only the version file is read."""
    if "torch.version" in sys.modules:
        return vars(sys.modules["torch.version"])
    from importlib.util import find_spec

    spec = find_spec("torch")
    if not (spec and spec.origin):
        raise ModuleNotFoundError(f"{package} needs torch, which is not installed.", name="torch")
    values: dict[str, Any] = {}
    _execute(os.path.join(os.path.dirname(spec.origin), "version.py"), values)
    return values


def _execute(path: str, namespace: dict[str, Any]) -> None:
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, namespace)


def _short_name(path: str) -> str:
    """Enough of a path that few imports of other packages need a closer look."""
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else name


def _copy_of(path: object) -> str | None:
    """The file to use for `path`. None if that is not one of ours, and empty if there is none."""
    if isinstance(path, (str, bytes, os.PathLike)):
        text = os.fsdecode(path)
        for place, copy in _places.get(_short_name(text), ()):
            if os.sep in text and os.path.realpath(text) == os.path.realpath(place):
                return copy
    return None


def _absent(path: Any) -> str:
    return f"{os.fsdecode(path)} is no part of the build for the installed torch"


def _extension(name: str, path: str) -> ModuleSpec:
    spec = ModuleSpec(name, ExtensionFileLoader(name, path), origin=path)
    spec.has_location = True
    return spec


def stand_in(module: dict[str, Any]) -> None:
    """Run the build's own module in the place of its stand-in, whose globals these are."""
    name, copy = module["__name__"], _copy_of(module["__file__"])
    if not copy:
        raise ModuleNotFoundError(_absent(module["__file__"]), name=name)
    if copy.endswith(PYTHON_COPY):
        _execute(copy, module)
        return
    from importlib.util import module_from_spec

    sys.modules[name] = module_from_spec(_extension(name, copy))
    ExtensionFileLoader(name, copy).exec_module(sys.modules[name])


def _lead_imports() -> None:
    find, create = FileFinder.find_spec, ExtensionFileLoader.create_module

    def find_spec(self: FileFinder, fullname: str, target: Any = None) -> ModuleSpec | None:
        spec = find(self, fullname, target)
        copy = _copy_of(spec.origin) if spec else None
        if copy is None or copy.endswith(PYTHON_COPY):
            return spec
        return _extension(fullname, copy) if copy else None

    def create_module(self: ExtensionFileLoader, spec: ModuleSpec) -> Any:
        copy = _copy_of(spec.origin)
        if copy == "":
            raise ModuleNotFoundError(_absent(spec.origin), name=spec.name)
        return create(self, _extension(spec.name, copy) if copy else spec)

    FileFinder.find_spec = find_spec  # type: ignore[method-assign, assignment]
    ExtensionFileLoader.create_module = create_module  # type: ignore[method-assign]


def _caller() -> str:
    """The module that called ctypes. Other merged packages may stand in between."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(PREFIX):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _lead_ctypes() -> None:
    import ctypes

    start = ctypes.CDLL.__init__

    def load(self: ctypes.CDLL, name: Any, *arguments: Any, **options: Any) -> None:
        copy = _copy_of(name)
        if copy == "":
            if _caller() != "torch._ops":
                raise OSError(_absent(name))
            # A glob lists every build's files, and load_library keeps nothing of what it opens.
            name = None
        start(self, copy or name, *arguments, **options)

    ctypes.CDLL.__init__ = load  # type: ignore[method-assign]


def install(package: str, holds: str, builds: Sequence[Mapping[str, Any]]) -> None:
    torch = _installed_torch(package)
    chosen = choose(builds, torch)
    if chosen is None:
        raise ImportError(refusal(package, holds, torch))
    for place, copy in builds[chosen]["files"].items():
        paths = (os.path.join(_SITE, place), copy and os.path.join(_SITE, copy))
        _places.setdefault(_short_name(place), []).append(paths)
    _lead_imports()
    _lead_ctypes()
