"""Takes nvcc's place behind ccache, and runs its steps. Each architecture is cached on its own."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import subprocess
import sys
import tarfile
import time
from concurrent.futures import Future, ThreadPoolExecutor

from . import any_python, arguments, hidden_inputs, job_slots, nvcc_steps, survey
from .nvcc_steps import DryRun, Step
from .plan import exit_code, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Call, Plan

STAGE_VARIABLE = "TORCHSHIP_COMPILE_STAGE"
# They have done all that they can do once the file is preprocessed.
_PREPROCESSOR_FLAG = re.compile(r"-(?:[DUI]|isystem|include|ccbin)(.*)", re.DOTALL)


class StepError(Exception):
    """A step failed. Its arguments are the exit code and the output."""


class HiddenInputError(Exception):
    """A file has a hidden input. Its text says why the file must not be cached."""


class Compile:
    """One call of nvcc, whose intermediate files go in `folder`."""

    def __init__(self, plan: Plan, call: Call, folder: str) -> None:
        self.plan, self.call, self.folder = plan, call, folder
        script = nvcc_steps.listed(plan, call, folder)
        if not script:
            raise StepError(1, b"")
        self.script: DryRun = script
        self.made_device_code = False

    def _run(self, step: Step) -> bytes:
        is_host = step.preprocesses or "-c" in step.words
        line = f"{step.line} {shlex.join(self.plan['prefix_maps'])}" if is_host else step.line
        if is_host:
            for folder in (os.getcwd(), self.folder):
                line += " " + shlex.quote(f"-fdebug-prefix-map={folder}=.")
        # cicc writes its working folder into line information.
        cwd = os.sep if step.program == "cicc" else None
        return _output_of(line, self.script.variables, cwd)

    def _portable(self, text: bytes) -> bytes:
        """Preprocessed text, with no trace of where it was made."""
        prefix, cwd = os.fsencode(self.plan["prefix"]), os.fsencode(os.getcwd())
        text = text.replace(b'\n# 1 "%s//"\n' % cwd, b"\n", 1)
        return re.sub(rb'(\n# \d+ ")%s/' % re.escape(prefix), rb"\1/environment/", text)

    def _commands(self, steps: list[Step]) -> bytes:
        """What the steps do, apart from what their input already shows."""
        kept = []
        for step in steps:
            words = iter(step.words[1:])
            kept.append(step.program)
            for word in words:
                flag = _PREPROCESSOR_FLAG.fullmatch(word) if "-c" in step.words else None
                if flag and not flag[1]:
                    next(words)
                elif not flag and word != self.call["output"]:
                    kept.append(word.replace(self.folder, ""))
        return os.fsencode("\0".join(kept))

    def preprocessed(self, step: Step) -> tuple[bytes, bytes]:
        """The text that this step gives, and its messages."""
        messages = self._run(step)
        with open(step.output, "rb") as file:
            return b"\n" + file.read(), messages

    def preprocess(self) -> tuple[list[bytes], bytes]:
        """The text of each pass, and what ccache takes for the preprocessed file."""
        digest = hashlib.sha256(self._commands([s for each in self.script.stages for s in each]))
        files: dict[bytes, None] = {}
        passes = []
        for step in self.script.preprocessing:
            text, messages = self.preprocessed(step)
            sys.stderr.buffer.write(messages)
            passes.append(text)
            files.update((path, None) for path, _ in any_python.LINE_MARKER.findall(text))
            if obstacle := hidden_inputs.in_text(text):
                raise HiddenInputError(obstacle)
            text = self._portable(text)[1:]
            digest.update(text)
            with open(step.output, "wb") as file:
                file.write(text)
        real = [path for path in files if os.path.isfile(any_python.marked_path(path))]
        write(f"{self.folder}/read.json", list(map(any_python.marked_path, real)))
        lines = [b'# 1 "%s"' % path for path in real]
        return passes, b"\n".join([*lines, digest.hexdigest().encode(), b" " * 8])

    def run_stage(self, number: int, archive: str) -> None:
        """One architecture, for ccache: all that it makes is packed into one file."""
        stage = self.script.stages[number]
        inputs = self._inputs(stage)
        for step in stage:
            sys.stderr.buffer.write(self._run(step))
        with tarfile.open(archive, "w") as tar:
            for name in self._inputs(stage) - inputs:
                tar.add(f"{self.folder}/{name}", name)

    def _inputs(self, stage: list[Step]) -> set[str]:
        named = {name for step in stage for name in step.files}
        return {name for name in named if os.path.exists(f"{self.folder}/{name}")}

    def _device_code(self, stage: list[Step]) -> bytes:
        if len(self.script.architectures) == 1:
            self.made_device_code = True
            return b"".join(map(self._run, stage))
        number, digest = self.script.stages.index(stage), hashlib.sha256(self._commands(stage))
        for name in sorted(self._inputs(stage)):
            with open(f"{self.folder}/{name}", "rb") as file:
                digest.update(file.read())
        key, archive, log = (f"{self.folder}/stage{number}.{end}" for end in ("ii", "o", "log"))
        with open(key, "w") as text:
            text.write(f"{digest.hexdigest()}\n")
        variables = {name: value for name, value in os.environ.items() if name != "CCACHE_DISABLE"}
        variables.update({STAGE_VARIABLE: str(number), "CCACHE_STATSLOG": log})
        command = [*self.plan["ccache"], *self.plan["tools"]["nvcc"], "-c", key, "-o", archive]
        output = _output_of(command, {**variables, "CCACHE_NODIRECT": "1"})
        with tarfile.open(archive) as tar:
            for member in tar:
                packed = tar.extractfile(member)
                with open(f"{self.folder}/{os.path.basename(member.name)}", "wb") as target:
                    target.write(packed.read() if packed else b"")
        with open(log) as text:
            self.made_device_code |= "preprocessed_cache_hit" not in text.read().split()
        return output

    def _side_by_side(self, stages: list[list[Step]]) -> bytes:
        """Compile these architectures, and give what they print.

        One runs in this compile's own slot, and more in slots that nobody waits for.
        """

        def work(stage: list[Step], slot: int | None) -> bytes:
            try:
                return self._device_code(stage)
            finally:
                if slot is not None:
                    os.close(slot)

        started: list[Future[bytes]] = []
        with ThreadPoolExecutor(len(stages) or 1) as pool:
            own, waiting = None, list(stages)
            while waiting and not any(each.done() and each.exception() for each in started):
                if not own or own.done():
                    own = pool.submit(work, waiting.pop(0), None)
                    started.append(own)
                elif (slot := job_slots.spare_slot(self.plan["lock_dir"])) is not None:
                    started.append(pool.submit(work, waiting.pop(0), slot))
                else:
                    time.sleep(0.05)
        return b"".join(each.result() for each in started)

    def compile(self) -> bool:
        """Whether the object was made. It is not if only some architectures were asked for."""
        only = os.environ.get(survey.PARTS_VARIABLE, "").split()
        output, gathered = b"", []
        for stage in self.script.stages:
            is_device = nvcc_steps.is_device(stage)
            if is_device and not nvcc_steps.names_module(stage):
                gathered.append(stage)
                continue
            if only and gathered:
                self._side_by_side([s for s in gathered if nvcc_steps.architecture(s) in only])
                return False
            output += self._side_by_side(gathered)
            output += self._device_code(stage) if is_device else self._run(stage[0])
            gathered = []
        sys.stderr.buffer.write(output)
        self._write_dependencies()
        return True

    def _write_dependencies(self) -> None:
        path, target = arguments.dependency_file(self.call)
        if path:
            names = [target, *read(f"{self.folder}/read.json")]
            target, *files = (re.sub(r"([ #])", r"\\\1", n).replace("$", "$$") for n in names)
            with open(path, "w", errors="surrogateescape") as file:
                file.write(f"{target}: " + " \\\n ".join(files) + "\n")


def _output_of(command: str | list[str], env: dict[str, str], cwd: str | None = None) -> bytes:
    """All that a command prints. One that is given as text is a line for the shell."""
    ran = subprocess.run(
        command,
        shell=isinstance(command, str),
        env=env,
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if ran.returncode:
        raise StepError(exit_code(ran.returncode), ran.stdout)
    return ran.stdout
