"""What a wheel requires and which variant it is, read without downloading it."""

from __future__ import annotations

import re
import zipfile
import zlib
from contextlib import nullcontext

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core import cache, files, settings
from torchship.core.errors import BadInputError, RemoteError
from torchship.model import requirements, versions
from torchship.model.cell import Platform, Python, Variant
from torchship.pytorch import remote
from torchship.pytorch.links import Link
from torchship.pytorch.remote import Client
from torchship.wheelfile.headers import Headers

_METADATA = r"[^/]+\.dist-info/METADATA"
_VERSION_FILE = r"torch/version\.py"
_CUDA_RUNTIME = re.compile(r"cuda-toolkit|nvidia-cuda-runtime(-cu\d+)?")
# CPU builds weigh under 200 MB, and CUDA builds over 450 MB.
_LARGEST_CPU_BUILD = 350_000_000


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._texts: dict[tuple[Link, str], str] = {}

    def requirements(
        self, wheel: Link, python: Python | None, platform: Platform
    ) -> list[Requirement]:
        """The wheel's requirements that apply on that machine, under their normalised names."""
        found = []
        for line in Headers.parse(self._text(wheel, _METADATA).encode()).all("Requires-Dist"):
            if not (requirement := requirements.parse(line)):
                raise _damaged(wheel, f"it requires {line!r}")
            requirement.name = canonicalize_name(requirement.name)
            if requirements.applies(requirement, python, platform):
                found.append(requirement)
        return found

    def description(self, wheel: Link) -> str:
        return self._text(wheel, _METADATA).replace("\r\n", "\n").partition("\n\n")[2]

    def variant(self, torch: Link, platform: Platform) -> Variant:
        """The variant, from the label, else the CUDA runtime it requires, else its version file."""
        if labelled := versions.label_variant(torch.version.local):
            return labelled
        if platform.system == "macos":
            return Variant()
        for requirement in self.requirements(torch, None, platform):
            pinned = re.match(r"==(\d+)\.(\d+)", str(requirement.specifier))
            if pinned and _CUDA_RUNTIME.fullmatch(requirement.name):
                return Variant("cuda", (int(pinned[1]), int(pinned[2])))
        return stated_variant(self.version_values(torch))

    def version_values(self, torch: Link) -> dict[str, str]:
        return version_values(self._text(torch, _VERSION_FILE))

    def is_variant(self, torch: Link, platform: Platform, wanted: Variant) -> bool:
        if not wanted.is_gpu and not torch.version.local and torch.size > _LARGEST_CPU_BUILD:
            return False
        return self.variant(torch, platform) == wanted

    def _text(self, wheel: Link, member: str) -> str:
        if (wheel, member) not in self._texts:
            read = self._from_archive if wheel.path else self._from_cache_or_server
            self._texts[wheel, member] = read(wheel, member)
        return self._texts[wheel, member]

    def _from_cache_or_server(self, wheel: Link, member: str) -> str:
        key = files.fingerprint(wheel.sha256 or wheel.url, member)
        stored = cache.TORCH_METADATA.folder() / key
        # Without a hash, only a nightly's name shows that the file is still the same.
        same = wheel.sha256 or versions.nightly_date(wheel.version)
        if stored.exists() and (same or settings.offline()):
            return stored.read_text(encoding="utf-8")
        text = self._sidecar(wheel) if member == _METADATA else ""
        text = text or self._from_archive(wheel, member)
        files.write_text(stored, text)
        return text

    def _sidecar(self, wheel: Link) -> str:
        """The .metadata file beside a wheel, or ''.

        Mirrors serve these without saying so, and the other way round.
        """
        response = self._client.request(re.sub(r"\.whl(?=\?|$)", ".whl.metadata", wheel.url))
        text = response.content.decode(errors="replace")
        return text if response.ok and re.search(r"(?mi)^Metadata-Version:", text) else ""

    def _from_archive(self, wheel: Link, member: str) -> str:
        place = nullcontext(wheel.path) if wheel.path else remote.opened(self._client, wheel.url)
        try:
            with place as source, zipfile.ZipFile(source) as archive:
                name = next((n for n in archive.namelist() if re.fullmatch(member, n)), None)
                if name is None and member == _METADATA:
                    raise _damaged(wheel, "it has no METADATA")
                if name is None:
                    return ""
                with archive.open(name) as file:
                    return file.read(files.TEXT_LIMIT).decode(errors="replace")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise _damaged(wheel, str(error)) from error


def version_values(source: str) -> dict[str, str]:
    """The texts that torch/version.py assigns, read without running it."""
    return dict(re.findall(r"^(\w+)\b[^=\n]*= *['\"](.*)['\"]", source, re.MULTILINE))


def built_variant(cuda: str | None, rocm: str | None, xpu: str | None) -> Variant:
    """The variant that the values in `torch.version` describe."""
    if found := re.match(r"(\d+)\.(\d+)", cuda or rocm or ""):
        return Variant("cuda" if cuda else "rocm", (int(found[1]), int(found[2])))
    return Variant("xpu" if xpu else "cpu")


def stated_variant(values: dict[str, str]) -> Variant:
    """The variant that the `values` from `version_values` describe."""
    rocm = values.get("rocm") or values.get("hip")
    return built_variant(values.get("cuda"), rocm, values.get("xpu"))


def _damaged(wheel: Link, reason: str) -> BadInputError | RemoteError:
    message = f"{wheel.path or wheel.url} is damaged: {reason}."
    if wheel.path:
        return BadInputError(message, fix="Download it again, or remove it.")
    return RemoteError(message, fix="Choose another version, or another source.")
