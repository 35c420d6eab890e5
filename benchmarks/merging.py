"""What a merged wheel adds to an import, and the memory that merging 1 GB takes.

    scripts/dev python benchmarks/merging.py [--megabytes 1000]

It needs gcc, and about three times that size of disk.
"""

import argparse
import base64
import hashlib
import random
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from large_wheel import MEMORY_TARGET, compile_library, measure

IMPORT_TARGET = 5
TAG = "py3-none-manylinux_2_28_x86_64"
MINORS = ("2.10", "2.11", "2.12", "2.13")
LIBRARIES, MODULES = 8, 100
INIT = f"""\
import ctypes, pathlib
for path in pathlib.Path(__file__).parent.glob("lib*.so"):
    ctypes.CDLL(str(path))
for number in range({MODULES}):
    __import__(f"big.module{{number}}")
"""
# What torch has imported by then, and then the time of the library's own import.
TIMED = """\
import sys, time
sys.path.insert(0, sys.argv[1])
import ctypes, importlib.util, pathlib, torch.version
started = time.perf_counter()
import big
print(1000 * (time.perf_counter() - started))
"""


def part(folder, minor, megabytes):
    """A build whose small libraries all need one large one, which differs between builds."""
    (folder := folder / minor).mkdir(parents=True)
    compile_library(folder / "libcore.so", f"double core(void) {{ return {minor}; }}")
    for number in range(LIBRARIES - 1):
        source = f"double core(void); double own(void) {{ return core() + {number}; }}"
        flags = [f"-L{folder}", "-lcore", "-Wl,-rpath,$ORIGIN"]
        compile_library(folder / f"lib{number}.so", source, *flags)
    info = "big-1.0.dist-info"
    files = {f"big/{each.name}": each.read_bytes() for each in folder.iterdir()}
    files |= {f"big/module{number}.py": b"VALUE = 1\n" for number in range(MODULES)}
    files["big/__init__.py"] = INIT.encode()
    metadata = f"Metadata-Version: 2.1\nName: big\nVersion: 1.0\nRequires-Dist: torch=={minor}.*\n"
    files[f"{info}/METADATA"] = metadata.encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nTag: {TAG}\n".encode()
    path, generator, record = folder / f"big-1.0-{TAG}.whl", random.Random(minor), ""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, head in files.items():
            digest = hashlib.sha256(head)
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(head)
                for _ in range(megabytes * name.endswith("libcore.so")):
                    member.write(chunk := generator.randbytes(1_000_000))
                    digest.update(chunk)
            record += f"{name},sha256={base64.urlsafe_b64encode(digest.digest()).decode()},\n"
        archive.writestr(f"{info}/RECORD", record)
    return path


def merge(folder, megabytes):
    parts = [part(folder, minor, megabytes // len(MINORS)) for minor in MINORS]
    command = [
        "-m",
        "torchship",
        "merge-wheels",
        "--max-file-size=0",
        "--output-dir",
        folder / "out",
    ]
    peak = measure(
        f"Merge and audit {len(parts)} builds of {megabytes} MB in all", *command, *parts
    )
    return parts[-1], next((folder / "out").iterdir()), peak


def import_time(wheel, site):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    (site / "torch").mkdir()
    (site / "torch/__init__.py").touch()
    (site / "torch/version.py").write_text(f"__version__ = '{MINORS[-1]}.0'\n")
    runs = (subprocess.check_output([sys.executable, "-I", "-c", TIMED, site]) for _ in range(41))
    return statistics.median(map(float, runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        single, merged, _ = merge(folder / "small", 0)
        before, after = import_time(single, folder / "a"), import_time(merged, folder / "b")
        *_, peak = merge(folder / "large", parser.parse_args().megabytes)
    verdicts = {True: "met", False: "MISSED"}
    print(f"Import: {before:.1f} ms single, {after:.1f} ms merged.", end=" ")
    print(f"Under {IMPORT_TARGET} ms more: {verdicts[after - before < IMPORT_TARGET]}")
    print(f"Under {MEMORY_TARGET} MB: {verdicts[peak < MEMORY_TARGET]}")


if __name__ == "__main__":
    main()
