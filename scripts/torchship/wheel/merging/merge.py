"""Makes one wheel of the builds for several torches, and the merge-wheels command."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship.core import files, report
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.options import Outputs
from torchship.model import requirements
from torchship.model.record import FILE_NAME, BuildRecord, MergedBuild
from torchship.model.wheel import CHOOSER_PREFIX, WheelInfo
from torchship.wheel.audit import Expectations, audit
from torchship.wheel.commands import MergeOptions
from torchship.wheel.merging import parts as reading
from torchship.wheel.merging.layout import Layout
from torchship.wheel.merging.parts import Part
from torchship.wheelfile import archive, merged, writer
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.options import PYPI_FILE_MIB, Manylinux
from torchship.wheelfile.stamp import RECORD_FILES, Draft


def _shares(paths: Sequence[Path]) -> Counter[str]:
    """The bytes that each wheel alone adds to the merged one, and under '' those of several."""
    holders: dict[tuple[str, int, int], dict[str, int]] = {}
    for path in paths:
        with Wheel(path) as wheel:
            record = wheel.record()
            name = f"torch {record.torch.minor} for {record.torch.variant}" if record else str(path)
            for member, each in wheel.members.items():
                if not member.startswith(wheel.dist_info):
                    key = (member, each.CRC, each.file_size)
                    holders.setdefault(key, {})[name] = each.compress_size
    shares: Counter[str] = Counter()
    for sizes in holders.values():
        shares[min(sizes) if len(sizes) == 1 else ""] += min(sizes.values())
    return shares


def require_small(paths: Sequence[Path], label: str, limit: float | None, size: int = 0) -> None:
    """Refuse wheels that are too large together, which their lists of members already tell.

    PyPI takes no wheel with a `label`, so its limit is none of such a wheel's.
    """
    limit = (0 if label else PYPI_FILE_MIB) if limit is None else limit
    shares = _shares(paths)
    size = size or shares.total()
    if 0 < limit * 2**20 < size:
        raise RefusedError(
            f"The merged wheel takes at least {size / 2**20:.1f} MiB, and the limit is {limit:g}.",
            details=[
                f"{name or 'what several builds share'}: {share / 2**20:.1f} MiB"
                for name, share in shares.most_common()
            ],
            fix="Leave out the largest or the oldest of these, or some cuda-architectures. If your "
            "index takes more, set max-file-size; 0 is no limit.",
        )


def _oldest_glibc(info: WheelInfo) -> float:
    suffix = f"_{info.platform.architecture}"
    tags = (each for each in info.file_name.platforms if each.startswith("manylinux"))
    return min((Manylinux.parse(each.removesuffix(suffix)).glibc for each in tags), default=1e9)


def _record(builds: Sequence[MergedBuild]) -> BuildRecord:
    """Its own cell is the newest for the CPU, where a reader that knows no merging works best."""
    records = [each.record for each in builds]
    own = max(records, key=lambda e: (not e.torch.variant.is_gpu, Version(e.torch.minor)))
    only_for = max(each.only_for for each in records)
    return replace(own, builds=tuple(builds), cuda_minors=(), only_for=only_for)


def _write(parts: Sequence[Part], folder: Path, label: str) -> Path:
    newest, specifier = parts[-1].info, reading.requirement(parts)
    with ExitStack() as stack:
        wheels = [stack.enter_context(Wheel(each.info.path)) for each in parts]
        draft = Draft(wheels[-1], parts[-1].contents.hashes)
        draft.rename(local_label=label)
        oldest_python = min((each.info for each in parts), key=lambda each: each.python)
        draft.file_name = replace(draft.file_name, build="", python=oldest_python.file_name.python)
        draft.retag(max((each.info for each in parts), key=_oldest_glibc).file_name.platforms)
        lines = draft.metadata.all("Requires-Dist")
        lines = [e for e in lines if not requirements.on_torch(e, newest.python, newest.platform)]
        metadata = draft.metadata.replaced("Requires-Dist", [f"torch{specifier}", *lines])

        stem, chooser = draft.file_name.stem, CHOOSER_PREFIX + draft.file_name.name
        layout = Layout(parts, wheels, stem, chooser, folder / "relinked")
        builds = [replace(e.build, files=own) for e, own in zip(parts, layout.files, strict=True)]
        package, dist_info = f"{newest.name} {draft.file_name.version}", f"{stem}.dist-info"
        new = {
            f"{chooser}.py": merged.chooser_source(package, builds, layout.stand_ins),
            f"{dist_info}/METADATA": bytes(metadata),
            f"{dist_info}/WHEEL": bytes(draft.wheel_file.replaced("Build", [])),
            f"{dist_info}/{FILE_NAME}": bytes(_record(builds)),
        }
        entries = layout.entries | {name: writer.New(content) for name, content in new.items()}
        for name in RECORD_FILES:
            entries.pop(f"{dist_info}/{name}", None)
        destination = folder / str(draft.file_name)
        writer.write(destination, entries, dist_info, max(each.timestamp for each in wheels))
    return destination


def merge(
    infos: Sequence[WheelInfo],
    folder: Path,
    label: str,
    limit: float | None,
    expected: Expectations | None = None,
) -> Path:
    """Merge and audit the wheels of one Python and platform, in the scratch `folder`.

    The same wheels give the same bytes, in any order.
    """
    paths = [each.path for each in infos]
    require_small(paths, label, limit)
    wheel = _write(reading.read(infos), folder, label)
    require_small(paths, label, limit, wheel.stat().st_size)
    audited = audit(wheel, expected)
    audited.log()
    audited.raise_for_errors()
    assert audited.record
    report.info(f"{wheel.name} holds builds for {merged.holds(audited.record.builds)}")
    return wheel


def merge_wheels(options: MergeOptions) -> Outputs:
    paths, output = archive.find(options.wheels), options.output_dir
    if any(path.parent.resolve() == output.resolve() for path in paths):
        raise BadInputError(
            f"{output} holds a wheel to merge, which the result could replace.",
            fix="Choose another --output-dir.",
        )
    groups = reading.groups(paths)
    files.require_writable_folder(output)
    expected = replace(Expectations.of(options.checks), waived=options.checks.waive)
    label, limit, made = options.label.removeprefix("+"), options.max_file_size, []
    with files.scratch("merge") as work:
        for number, infos in enumerate(groups):
            with report.stage(f"Merging {report.counted(len(infos), 'wheel')}"):
                made.append(merge(infos, work / str(number), label, limit, expected))
        for wheel in made:
            with files.replacing(output / wheel.name) as partial:
                shutil.move(wheel, partial)
            report.show(str(output / wheel.name))
    return {"wheels": [str((output / each.name).absolute()) for each in made]}
