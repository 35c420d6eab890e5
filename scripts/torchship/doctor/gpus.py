"""The machine's GPUs, and which compiled code runs on each."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship import platforms
from torchship.doctor.layout import Layout
from torchship.model.gpu import GpuArchitecture
from torchship.system import host

_QUERY = ("--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")


@dataclass(frozen=True)
class Gpu:
    architecture: GpuArchitecture
    model: str = ""
    driver: str = ""

    def __str__(self) -> str:
        code = self.architecture.codes[0]
        return f"{self.model} ({code})" if self.model else code


@dataclass(frozen=True)
class Gpus:
    """The GPUs that were found. `fault` says why they are not known."""

    found: tuple[Gpu, ...] = ()
    fault: str = ""


def named(texts: Sequence[str]) -> Gpus:
    real = [text for text in texts if text.lower() != "none"]
    found = tuple(map(Gpu, GpuArchitecture.parse_list(real)))
    return Gpus(found, "" if found else "not checked")


def _outside(layout: Layout, variables: Mapping[str, str]) -> dict[str, str]:
    """Variables under which no program or library of the environment runs.

    A system's are the machine's.
    """
    names = () if layout.kind == "system" else ("bin", "lib")
    own = [os.path.realpath(layout.prefix / name) for name in names]

    def keep(folder: Path) -> bool:
        return not any(map(Path(os.path.realpath(folder)).is_relative_to, own))

    left, _ = platforms.host().without_search_paths(variables, keep)
    folders = (Path(entry) for entry in variables.get("PATH", "").split(os.pathsep))
    path = [str(folder) for folder in folders if folder.is_absolute() and keep(folder)]
    return left | {"PATH": os.pathsep.join(path)}


def of_machine(kind: str, layout: Layout, variables: Mapping[str, str]) -> Gpus:
    """This machine's GPUs. `kind` is that of torch's variant."""
    program, arguments = ("rocminfo", ()) if kind == "rocm" else ("nvidia-smi", _QUERY)
    if not (answer := host.ask(_outside(layout, variables), program, *arguments)):
        return Gpus()
    if kind == "rocm":
        rows = [("", name, "") for name in re.findall(host.ROCM_GPU, answer.stdout, re.M)]
    else:
        rows = re.findall(r"^(.+), (\d{1,2}\.\d), (\S+)$", answer.stdout, re.M)
    if not rows:
        return Gpus(fault=f"not checked, since {program} named no architecture")
    found = (Gpu(GpuArchitecture.parse(name), model, driver) for model, name, driver in rows)
    return Gpus(tuple(dict.fromkeys(found)))
