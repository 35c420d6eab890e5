"""Compiles the files of all of a setup.py's extensions side by side.

setuptools and torch still work out every command, in their usual order and in one thread, since
both change the compiler object as they go. Only running the commands is put off.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FunctionType, MethodType
from typing import Any

MODE_VARIABLE = "TORCHSHIP_PARALLEL_EXTENSIONS"
NOTES_VARIABLE = "TORCHSHIP_EXTENSION_NOTES"
# Code of these modules is known never to look at a file between its compile and its link.
KNOWN_MODULES = ("distutils.", "setuptools.", "torch.utils.cpp_extension", "Cython.", __name__)
COMPILER_METHODS = ("compile", "_compile", "link", "link_shared_object", "spawn", "call")
COMMAND_METHODS = ("get_libraries", "get_export_symbols", "swig_sources")
TORCH_FUNCTIONS = ("_run_ninja_build", "_write_ninja_file_and_compile_objects")


class Job:
    def __init__(self, argv: list[str], cwd: str, env: Any, words: list[str]) -> None:
        self.argv, self.cwd, self.env, self.words = argv, cwd, env, words
        paths = [os.path.normpath(os.path.join(cwd, word)) for word in words]
        self.output = paths[words.index("-o") + 1]
        self.mentions = set(paths)
        self.compiles = "-c" in words
        self.after: list[Job] = []

    def must_follow(self, earlier: Job) -> bool:
        # A link may name an earlier extension as -lname, so links keep their order.
        both_link = not self.compiles and not earlier.compiles
        return both_link or earlier.output in self.mentions or self.output in earlier.mentions

    def error(self, message: str) -> Exception:
        """Of the class that a setup.py expects: torch's for ninja, else setuptools'."""
        from distutils.errors import CompileError, LinkError

        if self.argv != self.words:
            return RuntimeError(f"Error compiling objects for extension: {message}")
        error: Exception = (CompileError if self.compiles else LinkError)(message)
        return error

    def weight(self) -> tuple[bool, bool, int]:
        """Links free the files that others wait for, and long compiles should not come last."""
        sources = [p for p in self.mentions if p.endswith((".cpp", ".cc", ".cu", ".c", ".hip"))]
        size = sum(os.path.getsize(path) for path in sources if os.path.isfile(path))
        return not self.compiles, any(path.endswith((".cu", ".hip")) for path in sources), size


def job_limits() -> tuple[int, int]:
    """How many jobs may run at once, and how many at the end. A project's own MAX_JOBS is both."""
    count = os.environ.get("MAX_JOBS") or "1"
    planned, _, last = os.environ.get("TORCHSHIP_LAST_JOBS", "").partition(":")
    return int(count), max(int(count), int(last if planned == count else 0))


class Queue:
    def __init__(self) -> None:
        self.waiting: list[Job] = []
        self.done: set[Job] = set()
        self.failure: Exception | None = None
        self.total = 0
        self.limit = 1
        self.changed = threading.Condition()

    def add(self, job: Job) -> None:
        job.after = [earlier for earlier in self.waiting if job.must_follow(earlier)]
        self.waiting.append(job)

    def _has_room(self) -> bool:
        """Files too few to fill another round join this one, so that no core idles at the end."""
        running = self.total - len(self.waiting) - len(self.done)
        compiles = sum(job.compiles for job in self.waiting)
        return running < self.limit or 0 < compiles < self.limit

    def _take(self) -> Job | None:
        with self.changed:
            while self.waiting and not self.failure:
                for job in self.waiting if self._has_room() else ():
                    if self.done.issuperset(job.after):
                        self.waiting.remove(job)
                        count = f"[{self.total - len(self.waiting)}/{self.total}]"
                        print(shlex.join(job.words))
                        print(count, os.path.basename(job.output), flush=True)
                        self.changed.notify_all()
                        return job
                self.changed.wait()
        return None

    def _work(self) -> None:
        for job in iter(self._take, None):
            try:
                os.makedirs(os.path.dirname(job.output), exist_ok=True)
                ran = subprocess.run(
                    job.argv,
                    cwd=job.cwd,
                    env=job.env,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
                code, output = ran.returncode, ran.stdout.decode(errors="replace")
            except OSError as error:
                code, output = 127, f"{error}\n"
            with self.changed:
                self.done.add(job)
                print(output, end="", flush=True)
                if code and not self.failure:
                    code = 128 - code if code < 0 else code
                    self.failure = job.error(f"{job.words[0]} failed with exit code {code}")
                self.changed.notify_all()

    def run(self) -> None:
        self.total = len(self.done) + len(self.waiting)
        self.waiting.sort(key=Job.weight, reverse=True)
        self.limit, most = job_limits()
        count = min(most, len(self.waiting))
        workers = [threading.Thread(target=self._work) for _ in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if self.failure:
            self.waiting, failure, self.failure = [], self.failure, None
            raise failure


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def queued_call(queue: Queue, call_now: Callable[..., Any]) -> Callable[..., Any]:
    def call(command: list[Any], **options: Any) -> Any:
        words = [os.fsdecode(word) for word in command]
        if "-o" in words[:-1] and set(options) <= {"env"}:
            return queue.add(Job(words, os.getcwd(), options.get("env") or dict(os.environ), words))
        queue.run()
        return call_now(command, **options)

    return call


def queued_ninja(queue: Queue, run_now: Callable[..., Any]) -> Callable[..., Any]:
    def run(build_directory: str, *arguments: Any, **options: Any) -> Any:
        listed = subprocess.run(
            ["ninja", "-t", "commands"], cwd=build_directory, capture_output=True, text=True
        )
        commands = [(line, shlex.split(line)) for line in listed.stdout.splitlines()]
        if listed.returncode or not all("-o" in words[:-1] for _, words in commands):
            queue.run()
            return run_now(build_directory, *arguments, **options)
        for line, words in commands:
            folder = os.path.abspath(build_directory)
            queue.add(Job(["/bin/sh", "-c", line], folder, dict(os.environ), words))
        return None

    return run


def is_known(function: Any, depth: int = 0) -> bool:
    """Whether it, and each function that it wraps, is setuptools' or torch's own."""
    function = getattr(function, "__func__", function)
    # Not `__module__`, which functools.wraps copies.
    module = getattr(function, "__globals__", {}).get("__name__", "")
    if not module.startswith(KNOWN_MODULES):
        return False
    for cell in function.__closure__ or () if depth < 3 else ():
        with suppress(ValueError):
            inner = cell.cell_contents
            if isinstance(inner, (FunctionType, MethodType)) and not is_known(inner, depth + 1):
                return False
    return True


def is_safe(command: Any) -> bool:
    """Whether none of the project's code runs between a command's being put off and its end."""
    torch = sys.modules.get("torch.utils.cpp_extension")
    owners = (
        (command.compiler, COMPILER_METHODS),
        (command, COMMAND_METHODS),
        (torch, TORCH_FUNCTIONS),
    )
    return all(
        is_known(getattr(owner, name))
        for owner, names in owners
        for name in names
        if hasattr(owner, name)
    )


def may_defer(command: Any) -> bool:
    mode = os.environ.get(MODE_VARIABLE)
    if mode == "never" or getattr(command.compiler, "compiler_type", "") != "unix":
        return False
    if threading.current_thread() is not threading.main_thread():
        return False
    return mode == "always" or is_safe(command)


def note(*lines: str) -> None:
    with open(os.environ[NOTES_VARIABLE], "a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def enable(build_ext: Any) -> None:
    build_all, build_one = build_ext.build_extensions, build_ext.build_extension
    queue = Queue()
    gathering: list[Any] = []

    def build_extension(self: Any, extension: Any) -> None:
        compiler = self.compiler
        if extension.sources:
            note(f"extension {extension.name}")
        # A failed optional extension is skipped, so its failure must be seen at once.
        # setuptools builds a Library with a second compiler, which knows nothing of the queue.
        if extension.optional or type(extension).__name__ == "Library" or not may_defer(self):
            if threading.current_thread() is threading.main_thread():
                queue.run()
            build_one(self, extension)
            return
        note("deferred")
        with ExitStack() as stack:
            method = "call" if hasattr(compiler, "call") else "spawn"
            stack.enter_context(
                replaced(compiler, method, queued_call(queue, getattr(compiler, method)))
            )
            # The objects do not exist yet, so there is nothing to compare dates with.
            stack.enter_context(replaced(compiler, "force", True))
            torch: Any = sys.modules.get("torch.utils.cpp_extension")
            if hasattr(torch, "_run_ninja_build"):
                ninja = queued_ninja(queue, torch._run_ninja_build)
                stack.enter_context(replaced(torch, "_run_ninja_build", ninja))
            build_one(self, extension)
        if not gathering:
            queue.run()

    def build_extensions(self: Any) -> None:
        if not may_defer(self):
            build_all(self)
            return
        # A project's own build_extension may use each file as soon as it is built.
        if getattr(self.build_extension, "__func__", None) is build_extension:
            gathering.append(self)
        try:
            with replaced(self, "parallel", None):
                build_all(self)
        finally:
            gathering.clear()
        queue.run()

    build_ext.build_extension = build_extension
    build_ext.build_extensions = build_extensions
