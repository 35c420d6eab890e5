"""A platform tag promises every processor of its architecture."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchship.platforms.linux import elf
from torchship.wheelfile.contents import Binary, spooled
from torchship.wheelfile.findings import Finding, Subject, some

# conda-forge's compilers target nocona, which adds only SSE3.
_BASELINE = re.compile(
    r"x86-64|nocona|k8|opteron|athlon64|armv8(\.0)?-a(\+(no\w+|fp|simd))*|generic"
)
_EXTENSION = re.compile(
    r"-m(ssse3|sse4[.\w]*|avx[-.\w]*|amx-\w+|apxf|fma4?|f16c|bmi2?|lzcnt|popcnt|abm|adx|movbe"
    r"|v?aes|pclmul|vpclmulqdq|sha\d*|gfni|xop|rdrnd|rdseed|crc32)"
)
_NAMED_FOR_A_LEVEL = re.compile(
    r"(?<![a-z])(avx|sse\d|amx|sve|haswell|skylake|x86[-_]64[-_]v\d)", re.IGNORECASE
)
_ASKS_THE_PROCESSOR = re.compile(r"get_cpu_capability|DispatchStub|cpuinfo_|getauxval|cpu_features")
# Before it uses AVX, a careful program runs this instruction.
_XGETBV = b"\x0f\x01\xd0"


def _noted_levels(subject: Subject) -> Iterator[Finding]:
    """The finding for binaries that ask for a newer x86-64.

    From glibc 2.33 on, the loader refuses a binary whose note asks for more than there is.
    """
    binaries = subject.contents.binaries
    has_baseline = any(each.linking.level == 1 and not each.is_vendored for each in binaries)
    needed = {n for each in binaries if each.linking.level == 1 for n in each.linking.needed}
    for each in binaries:
        if (level := each.linking.level) == 1:
            continue
        message = f"{each.member} needs the instruction set x86-64-v{level}"
        if has_baseline and _NAMED_FOR_A_LEVEL.search(each.member) and each.name not in needed:
            message += ". Going by its name, the package loads it only where it can run."
            yield Finding("suggestion", "instruction-set", message)
        else:
            yield Finding(
                # Level 2 is what the newest Linux distributions ask for themselves.
                "warning" if level == 2 else "error",
                "instruction-set",
                f"{message}, but the tag promises every x86-64 processor.",
                "Compile for the baseline, and choose faster code at run time.",
            )


def _target(flag: str, architecture: str) -> str:
    """The processor that a flag compiles for, or ''. On x86, -mcpu only tunes."""
    option, _, value = flag.partition("=")
    targets = option == "-march" or (option == "-mcpu" and architecture != "x86_64")
    return value if targets and not re.match(r"sm_|gfx", value) else ""


def _chooses_at_run_time(subject: Subject, binary: Binary) -> bool:
    if any(map(_ASKS_THE_PROCESSOR.search, binary.linking.imports)):
        return True
    if binary.linking.architecture != "x86_64":
        return False
    with spooled(subject.wheel.chunks(binary.member)) as file:
        return elf.ElfFile(file).has_code(_XGETBV)


def _flags(subject: Subject) -> Iterator[Finding]:
    own = [each for each in subject.contents.binaries if not each.is_vendored]
    if not (record := subject.record) or not own:
        return
    targets = {flag: _target(flag, record.platform.architecture) for flag in record.cpu_flags}
    if native := [flag for flag, target in targets.items() if target.startswith("native")]:
        yield Finding(
            "error",
            "instruction-set",
            f"It was compiled with {some(native)}, for the processor of the machine that built "
            "it. On others it may die of an illegal instruction.",
            "Remove that flag, or waive this if the wheel is only for such machines.",
        )
        return
    raised = [
        flag
        for flag, target in targets.items()
        if _EXTENSION.fullmatch(flag) or (target and not _BASELINE.fullmatch(target))
    ]
    if not raised:
        return
    message = f"Some of it was compiled with {some(raised)}"
    several = len(own) > 1 and any(_NAMED_FOR_A_LEVEL.search(each.member) for each in own)
    if several or any(_chooses_at_run_time(subject, each) for each in own):
        message += ". It seems to choose its code at run time; that choice was not checked."
        yield Finding("suggestion", "instruction-set", message)
    else:
        yield Finding(
            "warning",
            "instruction-set",
            f"{message}, and nothing shows that it asks whether the processor has those "
            "instructions.",
            "Remove those flags, or run that code only after such a check.",
        )


def check(subject: Subject) -> Iterator[Finding]:
    yield from _noted_levels(subject)
    yield from _flags(subject)
