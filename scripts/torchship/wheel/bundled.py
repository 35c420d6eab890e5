"""Where each bundled library is from: an SBOM (PEP 770), and its package's licence texts."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from torchship import __version__
from torchship.core import documents, files, report
from torchship.core.errors import BadInputError
from torchship.wheelfile import writer
from torchship.wheelfile.stamp import Draft

_LICENCE = re.compile(r"(licen[cs]e|copying|copyright|notice).*", re.IGNORECASE)
# Debian's copyright files point to these, and do not repeat them.
_COMMON_LICENCE = re.compile(rb"/usr/share/common-licenses/[\w.+-]*\w")


@dataclass(frozen=True)
class _Origin:
    """The package that has a library. `texts` are its licence files, by the names to give them."""

    name: str
    version: str
    purl: str
    texts: dict[str, Path]
    licence: str = ""


def _files_in(folder: Path) -> dict[str, Path]:
    return {
        each.relative_to(folder).as_posix(): each for each in folder.rglob("*") if each.is_file()
    }


def _json(path: Path) -> dict[str, Any]:
    with suppress(BadInputError):
        return dict(documents.parse_json(files.read_text(path, limit=256 << 20), path))
    return {}


def _of_conda(library: Path) -> _Origin | None:
    for prefix in (each for each in library.parents if (each / "conda-meta").is_dir()):
        file = library.relative_to(prefix).as_posix()
        likely = (
            e for e in sorted(prefix.glob("conda-meta/*.json")) if file.encode() in e.read_bytes()
        )
        for record in (each for each in map(_json, likely) if file in each.get("files", ())):
            name, version = record["name"], record["version"]
            info = Path(record.get("extracted_package_dir") or prefix, "info")
            # The channel's address may hold a token, and is left out.
            more = urlencode({key: record.get(key, "") for key in ("build", "subdir")})
            licence = record.get("license") or _json(info / "index.json").get("license", "")
            purl = f"pkg:conda/{name}@{quote(version)}?{more}"
            return _Origin(name, version, purl, _files_in(info / "licenses"), licence)
    return None


def _of_homebrew(library: Path) -> _Origin | None:
    keg = next((each for each in library.parents if each.parent.parent.name == "Cellar"), None)
    if keg is None:
        return None
    texts = {e.name: e for e in keg.iterdir() if e.is_file() and _LICENCE.fullmatch(e.name)}
    name = keg.parent.name
    return _Origin(name, keg.name, f"pkg:generic/{quote(name)}@{quote(keg.name)}", texts)


def _of_the_system(library: Path) -> _Origin | None:
    from auditwheel._vendor import whichprovides

    found = whichprovides.whichprovides(str(library)).get(str(library))
    if not found and (dpkg := whichprovides.DpkgPackageProvider).is_available():
        # dpkg lists many files under /lib, which is a link to /usr/lib.
        found = dpkg.whichprovides1(str(library).removeprefix("/usr"))
    if not found:
        return None
    name = found.package_name
    texts = _files_in(Path("/usr/share/licenses", name))
    if (copyright := Path("/usr/share/doc", name, "copyright")).is_file():
        named = (Path(each.decode()) for each in _COMMON_LICENCE.findall(copyright.read_bytes()))
        texts |= {each.name: each for each in (copyright, *named) if each.is_file()}
    return _Origin(name, found.package_version, found.purl, texts)


def _component(library: Path, origin: _Origin | None) -> Iterator[tuple[str, object]]:
    digest = files.sha256(library)
    yield from {"type": "library", "bom-ref": f"{library.name}#{digest[:8]}"}.items()
    yield "name", origin.name if origin else library.name
    if origin:
        yield from {"version": origin.version, "purl": origin.purl}.items()
    if origin and origin.licence:
        yield "licenses", [{"license": {"name": origin.licence}}]
    yield "hashes", [{"alg": "SHA-256", "content": digest}]
    yield "evidence", {"occurrences": [{"location": library.name}]}


def describe(draft: Draft, libraries: Iterable[Path]) -> None:
    """Add the SBOM and the licences. They hold no path of this machine, and no time."""
    components, dist_info = [], draft.wheel.dist_info
    for library in sorted({each.resolve() for each in libraries}, key=lambda each: each.name):
        origin = _of_conda(library) or _of_homebrew(library) or _of_the_system(library)
        components.append(dict(_component(library, origin)))
        if not (origin and origin.texts):
            report.notice(
                f"No licence text was found for the bundled {library.name}. If it is not your "
                "own, add its text to the project's license-files."
            )
            continue
        for name, path in origin.texts.items():
            draft.entries[f"{dist_info}/licenses/bundled/{origin.name}/{name}"] = writer.New(path)
    if not components:
        return
    name, version = draft.file_name.project, draft.file_name.version
    purl = f"pkg:pypi/{name}@{quote(version)}"
    own = {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}
    tool = {"type": "application", "name": "torchship", "version": __version__}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": own, "tools": {"components": [tool]}},
        "components": components,
        "dependencies": [{"ref": purl, "dependsOn": [each["bom-ref"] for each in components]}],
    }
    text = json.dumps(document, indent=2) + "\n"
    draft.entries[f"{dist_info}/sboms/torchship.cdx.json"] = writer.New(text.encode())
