"""How a setup.py chooses what to compile, read from its syntax. None of it runs."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from torchship.core import values
from torchship.project.setup_script import syntax

_CUDA_SWITCH = re.compile(r"(?=.*(CUDA|GPU))(?=.*(FORCE|BUILD|WITH|USE|ENABLE))")
_OTHER_PURPOSE = re.compile(
    r"(^|_)(NO|SKIP|DISABLE|WITHOUT|HOME|PATH|DIR|ARCH\w*|VERSION|FLAGS|DEBUG|GRAPHS?)(_|$)"
)
_BUILD_SWITCH = re.compile(r"FORCE\w*BUILD|FROM_SOURCE|(NO|SKIP)_(DOWNLOAD|PREBUILT)")
_ASKS_FOR_GPU = re.compile(r"cuda\.(is_available|device_count)$")
_NEEDS_NO_GPU = re.compile(r"CUDA_HOME|version\.cuda|ARCH_LIST|nvcc|is_built")
_DOWNLOADS = re.compile(r"(urlretrieve|urlopen|requests\.get|httpx\.get)$")
_CPU_EXTENSIONS = {"CppExtension", "Extension", "Pybind11Extension", "CMakeExtension", "cythonize"}


def imported(nodes: Iterable[ast.AST]) -> set[str]:
    """The dotted names that `nodes` import, without relative imports."""
    found: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def _constants(node: ast.AST) -> list[str]:
    return [str(each.value) for each in ast.walk(node) if isinstance(each, ast.Constant)]


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", getattr(node, "attr", "")))


def _is_true(text: str) -> bool:
    return text.lower() in values.TRUE_WORDS


class SetupPy:
    def __init__(self, text: str) -> None:
        self._nodes = list(ast.walk(syntax(text)))
        self._parents = {c: node for node in self._nodes for c in ast.iter_child_nodes(node)}
        self.imports = imported(self._nodes)

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def _calls(self, pattern: re.Pattern[str]) -> list[ast.Call]:
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        return [call for call in calls if pattern.search(ast.unparse(call.func))]

    def switches(self) -> dict[str, str]:
        """The variables that are off unless set, each with the value that turns it on."""
        found: dict[str, str] = {}
        for call in self._calls(re.compile(r"(?i)env|flag")):
            name, *default = [text for each in call.args for text in _constants(each)] or [""]
            default += [text for each in call.keywords for text in _constants(each)]
            if re.fullmatch(r"[A-Z][A-Z0-9_]+", name) and not any(map(_is_true, default)):
                test = next((e for e in self._around(call) if isinstance(e, ast.Compare)), None)
                found.setdefault(name, next(filter(_is_true, _constants(test or call)), "1"))
        return found

    def _uses(self, names: set[str]) -> bool:
        """Whether the code uses one of `names`. An import or an annotation is no use."""
        annotations = {
            part
            for node in self._nodes
            if (hint := getattr(node, "annotation", None) or getattr(node, "returns", None))
            for part in ast.walk(hint)
        }
        return any(_last_name(node) in names for node in self._nodes if node not in annotations)

    @property
    def choices(self) -> dict[str, list[str]]:
        """Its own command-line options that take one of a few values."""
        return {
            flags[-1]: _constants(each.value)
            for call in self._calls(re.compile(r"\.add_argument$"))
            if (flags := [text for argument in call.args for text in _constants(argument)])
            for each in call.keywords
            if each.arg == "choices"
        }

    @property
    def only_cuda(self) -> bool:
        return self._uses({"CUDAExtension"}) and not self._uses(_CPU_EXTENSIONS)

    @property
    def cuda_switch(self) -> dict[str, str]:
        """The project's own variable that turns CUDA on, where FORCE_CUDA does not do it."""
        switches = self.switches()
        if "FORCE_CUDA" in switches and not self.only_cuda:
            return {}
        names = [
            name
            for name in switches
            if _CUDA_SWITCH.match(name) and not _OTHER_PURPOSE.search(name) and name != "FORCE_CUDA"
        ]
        names.sort(key=lambda name: ("FORCE" not in name, len(name)))
        return {name: switches[name] for name in names[:1]}

    @property
    def gpu_question(self) -> int | None:
        """The line that asks for a GPU, unless FORCE_CUDA or a toolkit may answer instead."""
        if "FORCE_CUDA" in (each.value for each in self._nodes if isinstance(each, ast.Constant)):
            return None
        for call in self._calls(_ASKS_FOR_GPU):
            others = (
                ast.unparse(value)
                for node in self._around(call)
                if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
                for value in node.values
                if call not in ast.walk(value)
            )
            if not any(map(_NEEDS_NO_GPU.search, others)):
                return call.lineno
        return None

    @property
    def wheel_download(self) -> int | None:
        """The line that may fetch a finished wheel in place of compiling."""
        for call in self._calls(_DOWNLOADS):
            function = next((e for e in self._around(call) if isinstance(e, ast.FunctionDef)), call)
            if re.search(r"(?i)wheel|\.whl", ast.unparse(function)):
                return call.lineno
        return None

    @property
    def build_switch(self) -> dict[str, str]:
        """The project's own variables that turn that download off."""
        switches = self.switches() if self.wheel_download else {}
        return {name: on for name, on in switches.items() if _BUILD_SWITCH.search(name)}

    @property
    def tags_for_every_python(self) -> bool:
        """Whether its `get_tag` gives a fixed tag, such as py39-none or cp39-abi3."""
        returned = (
            [getattr(each, "value", None) for each in node.elts[:2]]
            for node in self._nodes
            if isinstance(node, ast.Tuple)
            if any(getattr(each, "name", "") == "get_tag" for each in self._around(node))
        )
        return any(re.fullmatch(r"py3\d*-none|.*-abi3", "-".join(map(str, e))) for e in returned)

    @property
    def limited_api_follows_torch(self) -> bool:
        """Whether py_limited_api is False only for an old torch or a free-threaded Python."""
        return any(
            re.search(r"torch.*version|GIL|free_?thread", ast.unparse(node.test), re.IGNORECASE)
            and re.search(r"py_limited_api = True", ast.unparse(node))
            for node in self._nodes
            if isinstance(node, ast.If)
        )
