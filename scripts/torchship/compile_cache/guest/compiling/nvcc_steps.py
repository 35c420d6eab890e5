"""The programs that nvcc would run for one compile, as `nvcc --dryrun` lists them.

ccache cannot read many of nvcc's flags, and would see only one of the ways in which nvcc
preprocesses a file. The steps say exactly what is read, whatever the flags are.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess

from .plan import name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Call, Plan

_SETTING = re.compile(r"(\w+)=(.*)")
_DEPENDENCIES = "-- Filter Dependencies --"
# These leave more than the object behind, or read the source at another step.
OWN_RUN_FLAG = re.compile(
    r"--?(keep|keep-dir|save-temps|dryrun|time|source-in-ptx|src-in-ptx|fdevice-time-trace)(=.*)?"
)


def repeatable(plan: Plan, source: str) -> tuple[list[str], str]:
    """A flag that fixes nvcc's random seed, and the name to use in place of the source's path.

    Left alone, nvcc writes its process id and a hash of that path into each object.
    """
    # nvcc splits values at commas and spaces.
    name = re.sub(r"[^A-Za-z0-9./_-]", "_", name_of(plan, source))
    return [f"-frandom-seed={name}"] * plan["nvcc_takes_seed"], name


class Step:
    def __init__(self, line: str, folder: str) -> None:
        self.line, self.words = line, shlex.split(line)
        self.program = os.path.basename(self.words[0])
        self.files = re.findall(rf"{re.escape(folder)}/([^\"]+)", line)
        self.preprocesses = "-E" in self.words

    @property
    def output(self) -> str:
        return self.words[self.words.index("-o") + 1]


class DryRun:
    """The steps of one compile.

    `stages` follow the preprocessing. A stage is one step, or one architecture's steps.
    """

    def __init__(self, listing: str, folder: str, source_name: str) -> None:
        self.variables = dict(os.environ)
        self.preprocessing: list[Step] = []
        self.stages: list[list[Step]] = []
        for line in re.findall(r"^#\$ (.*)", listing, re.MULTILINE):
            if setting := _SETTING.fullmatch(line):
                self.variables[setting[1]] = setting[2]
            elif not line.startswith(_DEPENDENCIES):
                line = re.sub(r'(?<=--orig_src_path_name ")[^"]*', source_name, line)
                self._add(Step(line, folder))

    def _add(self, step: Step) -> None:
        last = self.stages[-1] if self.stages else []
        if step.preprocesses:
            self.preprocessing.append(step)
        elif step.program == "ptxas" and is_device(last):
            last.append(step)
        else:
            self.stages.append([step])

    @property
    def architectures(self) -> list[str]:
        return [architecture(stage) for stage in self.stages if is_device(stage)]

    @property
    def parts(self) -> list[str]:
        """The architectures, if each can be compiled without the others."""
        found = self.architectures
        apart = not any(is_device(stage) and names_module(stage) for stage in self.stages)
        return found if apart and len(set(found)) == len(found) > 1 else []


def is_device(stage: list[Step]) -> bool:
    return bool(stage) and stage[0].program == "cicc"


def architecture(stage: list[Step]) -> str:
    words = stage[0].words
    return words[words.index("-arch") + 1]


def names_module(stage: list[Step]) -> bool:
    """Whether this stage writes the module's name.

    In older toolkits the first architecture writes a name that all later steps read.
    """
    return "--gen_module_id_file" in stage[0].words


def listed(plan: Plan, call: Call, folder: str) -> DryRun | None:
    """The steps that nvcc lists for this call.

    None if nvcc refuses the arguments, or would do something that is not known here.
    """
    seed, name = repeatable(plan, call["source"])
    asking = ["--dryrun", "--keep", "--keep-dir", folder]
    ran = subprocess.run(
        [*plan["tools"]["nvcc"], *asking, *seed, *call["words"]], capture_output=True
    )
    try:
        script = DryRun(os.fsdecode(ran.stderr), folder, name)
        outputs = [step.output for step in (*script.preprocessing, script.stages[-1][-1])]
    except (ValueError, IndexError):
        return None
    is_known = not ran.returncode and script.architectures and outputs[-1] == call["output"]
    return script if is_known and len(outputs) > 1 else None
