"""Links a library that clang made for libomp again, for torch's OpenMP runtime.

Usage: link_openmp.py PREFIX FOLDER ADAPTER_SOURCE LINKER_ARGUMENT...

The library has just been linked with those arguments. It keeps libomp if it needs a call that the
adapter lacks. So does all that is linked with it, since a loop in one library may belong to a
parallel region in another. This runs in the build's Python, with the standard library only.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

LIBOMP = "libomp.so"
# All that a library may take from libgomp, by symbol version. gcc 4.9 had every one.
# Nestable locks are missing because libgomp's are larger than clang's omp.h makes them.
LIBGOMP = {
    "OMP_1.0": """omp_get_dynamic omp_get_max_threads omp_get_nested omp_get_num_procs
        omp_get_num_threads omp_get_thread_num omp_in_parallel omp_set_dynamic omp_set_nested
        omp_set_num_threads""",
    "OMP_2.0": "omp_get_wtick omp_get_wtime",
    "OMP_3.0": """omp_destroy_lock omp_get_active_level omp_get_ancestor_thread_num omp_get_level
        omp_get_max_active_levels omp_get_schedule omp_get_team_size omp_get_thread_limit
        omp_init_lock omp_set_lock omp_set_max_active_levels omp_set_schedule omp_test_lock
        omp_unset_lock""",
    "OMP_4.0": "omp_get_proc_bind",
    "GOMP_1.0": """GOMP_barrier GOMP_critical_name_end GOMP_critical_name_start GOMP_loop_end_nowait
        GOMP_ordered_end GOMP_ordered_start GOMP_parallel_end GOMP_parallel_start
        GOMP_single_start""",
    "GOMP_2.0": """GOMP_loop_ull_dynamic_start GOMP_loop_ull_guided_start
        GOMP_loop_ull_ordered_dynamic_start GOMP_loop_ull_ordered_guided_start
        GOMP_loop_ull_ordered_runtime_next GOMP_loop_ull_ordered_runtime_start
        GOMP_loop_ull_ordered_static_start GOMP_loop_ull_runtime_next
        GOMP_loop_ull_runtime_start""",
    "GOMP_4.0": "GOMP_parallel",
}
_LIBGOMP_NAMES = " ".join(LIBGOMP.values()).split()
_LLVM_RUNTIME = re.compile(r"libi?omp\d*[-.]")
_LINKS_LIBOMP = re.compile(r"-l(omp|iomp5)|(-l:|.*/)?lib(omp|iomp5)\.so")
# The user's torch decides what these need, and not the one that is installed here.
_TORCH = re.compile(r"lib(c10|torch)(_(cpu|cuda|hip|xpu|python|global_deps))?\.so")


class Tools:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix

    def run(self, tool: str, *arguments: object, cwd: Path | None = None) -> str:
        argv = [str(each) for each in (self.prefix / "bin" / tool, *arguments)]
        variables = {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(argv, cwd=cwd, env=variables, capture_output=True, check=True)
        return os.fsdecode(done.stdout)

    def symbols(self, path: Path, *selection: str) -> set[str]:
        lines = self.run("nm", "--portability", *selection, path).splitlines()
        return {line.split()[0].partition("@")[0] for line in lines}

    def dynamic(self, path: Path) -> tuple[list[str], list[Path]]:
        """The libraries that it needs, and the folders where it looks for them."""
        text = self.run("readelf", "--dynamic", "--wide", path)
        entries = ":".join(re.findall(r"\(R(?:UN)?PATH\).*?\[(.*)\]", text))
        entries = entries.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", str(path.parent))
        folders = [Path(entry) for entry in entries.split(":") if entry]
        return re.findall(r"\(NEEDED\).*?\[(.*)\]", text), folders


def _is_elf(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Link:
    def __init__(self, tools: Tools, folder: Path, arguments: list[str]) -> None:
        self._tools, self._folder, self._arguments = tools, folder, arguments
        self._output = Path(self._values("-o")[-1]).resolve()
        self._libomp = tools.prefix / "lib" / LIBOMP
        self._ledger = folder / "adapted.json"

    def _values(self, flag: str) -> list[str]:
        words = self._arguments
        return [words[n + 1] for n, word in enumerate(words[:-1]) if word == flag]

    def _dependencies(self) -> tuple[set[str], bool]:
        """The file names of all that the library loads, and whether any of it needs libomp."""
        folders = [Path(word[2:]) for word in self._arguments if word.startswith("-L")]
        folders += map(Path, self._values("-L"))
        folders += [Path(word).parent for word in self._arguments if ".so" in word]
        waiting, names, needs_libomp = [self._output], set(), False
        for path in waiting:
            needed, own_folders = self._tools.dynamic(path)
            for name in needed:
                if _LLVM_RUNTIME.match(os.path.basename(name)):
                    needs_libomp |= path != self._output or name != LIBOMP
                elif not _TORCH.match(name):
                    places = (each / name for each in (*own_folders, *folders, Path()))
                    found = next(filter(_is_elf, places), None)
                    if found and found.resolve() not in waiting:
                        waiting.append(found.resolve())
                        names.add(found.resolve().name)
        return names, needs_libomp

    def _prepare(self, source: Path) -> tuple[Path, Path]:
        """The adapter, and a libgomp to link against: the environment's may be libomp itself."""
        folder = self._folder
        adapter, libgomp = folder / "adapter.o", folder / "libgomp.so.1"
        if not libgomp.exists():
            shutil.copyfile(source, folder / "adapter.c")
            (folder / "gomp.c").write_text("".join(f"void {n}() {{}}\n" for n in _LIBGOMP_NAMES))
            nodes = (f"{key} {{ {'; '.join(names.split())}; }};" for key, names in LIBGOMP.items())
            (folder / "gomp.map").write_text("\n".join(nodes))
            self._tools.run("clang", "-O2", "-fPIC", "-w", "-c", "adapter.c", "gomp.c", cwd=folder)
            flags = ["-shared", "-soname", libgomp.name, "--version-script", "gomp.map"]
            self._tools.run("ld", *flags, "gomp.o", "-o", libgomp, cwd=folder)
        return adapter, libgomp

    def _link_with_libomp(self) -> None:
        # gcc's code finds its runtime in torch, so many projects name none when they link.
        if not any(map(_LLVM_RUNTIME.match, self._tools.dynamic(self._output)[0])):
            self._tools.run("ld", self._libomp, *self._arguments)

    def _spare(self, output: str) -> Path:
        """Where an adapted library's version for libomp is kept."""
        return self._folder / hashlib.sha256(os.fsencode(output)).hexdigest()

    def _give_back_libomp(self, adapted: dict[str, list[str]], names: set[str]) -> None:
        """Undo the change to those libraries, and to all that are linked with them."""
        for output in [each for each in adapted if os.path.basename(each) in names]:
            if output not in adapted:
                continue
            loaded, name = adapted.pop(output), os.path.basename(output)
            if os.path.exists(output):
                # Another link may be reading it.
                os.replace(shutil.copy(self._spare(output), f"{output}.libomp"), output)
            users = {os.path.basename(each) for each in adapted if name in adapted[each]}
            self._give_back_libomp(adapted, {*loaded, *users})

    def choose_runtime(self, adapter_source: Path) -> None:
        tools, output = self._tools, self._output
        calls = tools.symbols(output, "--dynamic", "--undefined-only")
        calls &= tools.symbols(self._libomp, "--dynamic", "--defined-only")
        has_regions = any(name.startswith("__kmpc_") for name in calls)
        if not has_regions and LIBOMP not in tools.dynamic(output)[0]:
            return
        adapter, libgomp = self._prepare(adapter_source)
        lacking = calls - tools.symbols(adapter, "--defined-only") - set(_LIBGOMP_NAMES)
        adapted = json.loads(self._ledger.read_text()) if self._ledger.exists() else {}
        adapted.pop(str(output), None)
        loaded, others_need_libomp = self._dependencies()
        self._link_with_libomp()
        if lacking or others_need_libomp:
            reason = ", ".join(sorted(lacking)) or "a library that it is linked with"
            print(f"{output.name} keeps LLVM's OpenMP runtime for {reason}.", file=sys.stderr)
            self._give_back_libomp(adapted, loaded)
        else:
            shutil.copy(output, self._spare(str(output)))
            others = [word for word in self._arguments if not _LINKS_LIBOMP.fullmatch(word)]
            tools.run("ld", *([adapter, libgomp] if calls else []), *others)
            adapted[str(output)] = sorted(loaded)
        self._ledger.write_text(json.dumps(adapted))


def main() -> None:
    prefix, folder, adapter_source = map(Path, sys.argv[1:4])
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            Link(Tools(prefix), folder, sys.argv[4:]).choose_runtime(adapter_source)
        except subprocess.CalledProcessError as error:
            words = os.fsdecode(error.stderr)
            sys.exit(f"{words}Linking for torch's OpenMP runtime failed. Build with gcc.")


if __name__ == "__main__":
    main()
