"""With test-require-gpu: there is a GPU, and the wheel has code that runs on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchship import platforms
from torchship.model import gpu
from torchship.model.gpu import GpuArchitecture
from torchship.model.wheel import WheelInfo
from torchship.testing import wheels
from torchship.testing.loading import ProbeEvent
from torchship.testing.results import Case
from torchship.testing.targets import Target
from torchship.wheelfile.contents import CorruptBinaryError
from torchship.wheelfile.findings import some


def _codes(wheel: WheelInfo, site: Path) -> Iterator[str]:
    """The architectures of the wheel's own code. A bundled library's say nothing of its kernels."""
    binaries = platforms.binary_format(wheel.platform)
    for member, path in wheels.library_files(wheel, site).items():
        with suppress(CorruptBinaryError), path.open("rb") as file:
            if (binary := binaries.read(member, file)) and not binary.is_vendored:
                yield from binary.gpu_architectures


def _without_code(wheel: WheelInfo, site: Path, gpus: Sequence[GpuArchitecture]) -> Iterator[Case]:
    held = gpu.ordered(_codes(wheel, site))
    is_for_gpu = wheel.variant and wheel.variant.is_gpu and wheels.libraries(wheel)
    expects_code = is_for_gpu and (not wheel.record or wheel.record.require_device_code)
    if (held or expects_code) and not any(each.runs(held) for each in gpus):
        own = some(dict.fromkeys(each.codes[0] for each in gpus))
        message = (
            f"{wheel.path.name} has no code for this machine's GPU, {own}: it has "
            f"{some(held, 12) or 'none'}.\nAdd {gpus[0]} to cuda-architectures, or test on another "
            "GPU."
        )
        yield Case("GPU", "failed", message)


def check(found: ProbeEvent, target: Target, site: Path, torch: str) -> list[Case]:
    """The failures. `found` is what the probe said of torch."""
    seen = found.get("value") or {}
    if not seen.get("devices"):
        sees = f"torch {torch} sees none" if torch else "there is no torch to look for one"
        message = (
            f"A GPU is required, and {sees}.\nCheck the runner, its driver, the container's "
            "`--gpus all` and the variant. To test without one, set test-require-gpu to false."
        )
        return [Case("GPU", "failed", message)]
    gpus = GpuArchitecture.parse_list(seen["architectures"])
    return [case for each in target.wheels if gpus for case in _without_code(each, site, gpus)]
