"""Time and peak memory of auditing, stamping and repairing small and large wheels.

    scripts/dev python benchmarks/large_wheel.py [--megabytes 500] [--rival]

Each step runs in a new process, so its figures include starting Python and every import.
It needs gcc, and about 4 GB of disk at the default size.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

MEMORY_TARGET = 200
TAG = "cp311-cp311-linux_x86_64"
FINISH = """
import sys
from pathlib import Path
from torchship.model.cell import Python, Torch
from torchship.wheel import audit, finish
from torchship.model import record
from torchship.wheelfile.options import FinishOptions

raw, output, lib = map(Path, sys.argv[1:])
built = record.BuildRecord(python=Python(11), torch=Torch("2.13.0+cpu"))
wheel = finish.finish(
    raw, output, FinishOptions(), record=built, version="2.0", library_dirs=[lib]
)
audit.audit(wheel).raise_for_errors()
"""
STAMP = """
import sys
from pathlib import Path
from torchship.wheelfile.stamp import stamp

stamp(Path(sys.argv[1]), Path(sys.argv[2]), name="big-nightly")
"""


def compile_library(path, source, *flags):
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{path.name}", "-o", path]
    subprocess.run([*command, *flags], input=source.encode(), check=True)


def add(archive, name, head, megabytes):
    """Random bytes do not shrink, so the wheel is as large as asked."""
    generator = random.Random(name)
    with archive.open(name, "w", force_zip64=True) as member:
        member.write(head)
        for _ in range(megabytes):
            member.write(generator.randbytes(1_000_000))


def raw_wheel(folder, *, library_megabytes, data_megabytes, bundles):
    """As a backend leaves it: one extension that calls torch, with the build's RPATH."""
    folder.mkdir()
    compile_library(folder / "libtorch_cpu.so", "int _ZN2at3addEv(void) { return 1; }")
    compile_library(folder / "libblas.so", "int gemm(void) { return 1; }")
    source = "int _ZN2at3addEv(void); int run(void) { return _ZN2at3addEv(); }"
    flags = [f"-L{folder}", f"-Wl,--no-as-needed,-rpath,{folder}:/{'0' * 200}", "-ltorch_cpu"]
    compile_library(folder / "_C.so", source, *flags, *["-lblas"] * bundles)
    path = folder / f"big-1.0-{TAG}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        add(archive, "big/_C.so", (folder / "_C.so").read_bytes(), library_megabytes)
        add(archive, "big/weights.bin", b"", data_megabytes)
        metadata = "Metadata-Version: 2.1\nName: big\nVersion: 1.0\n"
        archive.writestr("big-1.0.dist-info/METADATA", metadata)
        archive.writestr("big-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {TAG}\n")
        archive.writestr(
            "big-1.0.dist-info/RECORD", "".join(f"{n},,\n" for n in archive.namelist())
        )
    return path


def run(arguments):
    """Seconds, and the peak megabytes of the process or of any program that it ran."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def measure(title, *arguments, repeats=1):
    times, peaks = zip(*(run(arguments) for _ in range(repeats)), strict=True)
    print(f"{title:68} {statistics.median(times):7.2f} s {max(peaks):6.0f} MB", flush=True)
    return max(peaks)


def measure_case(title, *, rival, repeats=1, **shape):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        raw = raw_wheel(folder / "raw", **shape)
        steps = ["-c", FINISH, raw, folder / "out", raw.parent]
        peaks = [measure(f"{title}: stamp, repair and audit", *steps, repeats=repeats)]
        (wheel,) = (folder / "out").iterdir()
        for step, *arguments in (
            ("audit-wheel", "-m", "torchship", "audit-wheel", wheel),
            ("stamp", "-c", STAMP, wheel, folder / "stamped"),
        ):
            peaks.append(measure(f"{title}: {step}", *arguments, repeats=repeats))
        if rival:
            repair = ["-m", "auditwheel", "repair", "--exclude=libtorch_cpu.so", raw]
            measure(f"{title}: auditwheel repair", *repair, "-w", folder / "rival", repeats=repeats)
    return max(peaks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--rival", action="store_true", help="also run `auditwheel repair`")
    arguments = parser.parse_args()
    size = arguments.megabytes
    cases = [
        ("1 MB", 1, 0, False, 5),
        (f"{size} MB of data", 1, size, True, 1),
        (f"{size} MB in one library", size, 0, True, 1),
        (f"{2 * size} MB, half of it one library", size, size, True, 1),
    ]
    peak = max(
        measure_case(
            title,
            library_megabytes=library,
            data_megabytes=data,
            bundles=bundles,
            repeats=repeats,
            rival=arguments.rival,
        )
        for title, library, data, bundles, repeats in cases
    )
    verdict = "met" if peak < MEMORY_TARGET else "MISSED"
    print(f"Peak memory {peak:.0f} MB; the target of {MEMORY_TARGET} MB is {verdict}.")


if __name__ == "__main__":
    main()
