"""The reasons for which a server would refuse a file, found before any file is sent."""

from __future__ import annotations

import configparser
import email.utils
import io
import posixpath
import re
import sys
import tarfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import email_validator
import rfc3986
import trove_classifiers
from packaging.metadata import RawMetadata
from packaging.version import Version
from pypi_simple import DistributionPackage, ProjectPage

from torchship.core import http, report, settings
from torchship.core.errors import RemoteError
from torchship.model import requirements
from torchship.publish.package import Package
from torchship.publish.pypi import zip_rules
from torchship.publish.pypi.server import MIB, Server
from torchship.wheelfile import archive

OPEN_FOR = timedelta(days=14)
POST_RELEASE_FIX = "Publish a post release, such as {version}.post1."
_MACS = "ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal|universal2"
_LINUXES = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM = re.compile(
    r"any|win(32|_amd64|_arm64|_ia64)|linux_armv[67]l|manylinux(1|2010)_(x86_64|i686)"
    rf"|manylinux2014_({_LINUXES}|ppc64)|manylinux_\d+_\d+_ppc64"
    rf"|(many|musl)linux_\d+_\d+_({_LINUXES}|riscv64)"
    # Each year's macOS is added to PyPI's list, so later ones than it has now are let through.
    rf"|macosx_(10_\d+|(1[1-5]|2[6-9]|[3-9]\d)_0)_({_MACS})"
    r"|ios_\d+_\d+_(arm64|x86_64)_iphone(os|simulator)"
    r"|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)
_UNPACKED_LIMIT = 64 * MIB
_RATIO_LIMIT = 50
# PyPI stores NAME.metadata beside a wheel, on a file system.
_NAME_LIMIT = 255 - len(".metadata")
_NEWER_BACKEND = "Build it with a newer backend."
_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_SUMMARY_LIMIT = 512
_LABEL_LIMIT = 32
_PRIVATE = "Private ::"


class _EntryPoints(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _licenses(package: Package, folder: str) -> Iterator[str]:
    """The problems of licence files that are named and absent.

    Before Metadata-Version 2.4 the field is not sent.
    """
    if not re.fullmatch(r"1\.\d|2\.[0-3]", package.fields.get("metadata_version", "")):
        for name in package.fields.get("license_files", []):
            if f"{folder}/{name}" not in package.members:
                yield f"the License-File {name}, which is not in {folder}. Add the file."


def _entry_points(package: Package, member: str) -> Iterator[str]:
    if member not in package.members:
        return
    parser = _EntryPoints(delimiters=("=",))
    try:
        with zipfile.ZipFile(package.path) as wheel, wheel.open(member) as file:
            parser.read_string(file.read(archive.TEXT_LIMIT).decode())
    except (configparser.Error, UnicodeError, zipfile.BadZipFile) as error:
        yield f"its entry_points.txt ({' '.join(str(error).split())}). Correct the entry points."
        return
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        for name in parser[section]:
            if not re.fullmatch(r"[\w.-]+", name):
                yield f"the script name {name!r}. Use letters, digits, '_', '.' and '-'."


def _refused_in_wheel(package: Package, prefix: str) -> Iterator[str]:
    assert package.wheel
    name = package.wheel.file_name
    for platform in sorted(name.platforms):
        if not _PLATFORM.fullmatch(platform):
            is_linux = platform.startswith("linux_")
            fix = "build-wheel repairs a wheel to manylinux" if is_linux else "Use publish-index"
            yield f"the tag {platform}. {fix}."
    if not package.filename.startswith(prefix):
        yield f"a name that does not start with {prefix}. {_NEWER_BACKEND}"
    if len(package.filename) > _NAME_LIMIT:
        yield f"a name of over {_NAME_LIMIT} characters. Give it fewer tags."
    dist_info = f"{name.stem}.dist-info"
    if f"{dist_info}/WHEEL" not in package.members:
        yield f"a dist-info folder that is not spelt {dist_info}. {_NEWER_BACKEND}"
    else:
        yield from _licenses(package, f"{dist_info}/licenses")
    unpacked = sum(package.members.values())
    if unpacked > _UNPACKED_LIMIT and unpacked > _RATIO_LIMIT * package.size:
        yield f"a wheel that unpacks to over {_RATIO_LIMIT} times its size. Leave out the padding."
    if fault := zip_rules.fault(package.path):
        yield f"a zip file with {fault}. Write it again with `wheel unpack` and `wheel pack`."
    elif tarfile.is_tarfile(package.path):
        yield "a wheel that is also a tar file. Build it again."
    else:
        yield from _entry_points(package, f"{dist_info}/entry_points.txt")


def _refused_in_sdist(package: Package, prefix: str) -> Iterator[str]:
    if package.filename.endswith(".zip"):
        yield "a source distribution that is not a .tar.gz. Build it again."
        return
    if package.filename != (expected := f"{prefix}{package.version}.tar.gz"):
        yield f"any name for it but {expected}. {_NEWER_BACKEND}"
    absolute = any(map(posixpath.isabs, package.members))
    top = "" if absolute else posixpath.commonpath(list(package.members))
    if f"{top}/PKG-INFO" not in package.members or absolute:
        yield "members that are not all in one folder with PKG-INFO. Build it again."
    else:
        yield from _licenses(package, top)
    with tarfile.open(package.path, "r:gz") as tar:
        if sparse := next((member.name for member in tar if member.issparse()), None):
            yield f"the sparse member {sparse}. Pack it without tar's --sparse."
    if zipfile.is_zipfile(package.path):
        yield "a tar file that is also a zip file. Build it again, without a zip file at its end."


def _refused_in_file(package: Package) -> Iterator[str]:
    """Each thing that PyPI refuses in a file's name or members, and its fix."""
    if package.version.local:
        fix = "Pass --remove-local-label" if package.wheel else "Build it without one"
        yield f"the local label +{package.version.local}. {fix}, or use publish-index."
    prefix = package.project.replace("-", "_") + "-"
    yield from (
        _refused_in_wheel(package, prefix) if package.wheel else _refused_in_sdist(package, prefix)
    )


def _stated(value: str | None) -> str:
    """A field's value, or ''. Old setuptools wrote UNKNOWN for nothing, and PyPI drops it."""
    return "" if not value or value.strip() == "UNKNOWN" else value


def _is_web_address(text: str) -> bool:
    validator = rfc3986.validators.Validator().allow_schemes("http", "https")
    validator.require_presence_of("scheme")
    validator.check_validity_of("scheme", "host", "port", "path", "query")
    try:
        validator.validate(rfc3986.uri_reference(text).normalize())
    except (rfc3986.exceptions.RFC3986Exception, ValueError):
        return False
    return True


def _addresses(fields: RawMetadata) -> Iterator[str]:
    for stated in (fields.get("author_email"), fields.get("maintainer_email")):
        if address := email.utils.parseaddr(_stated(stated))[1]:
            try:
                email_validator.validate_email(address, check_deliverability=False)
            except email_validator.EmailNotValidError as error:
                yield f"the e-mail address {address!r}. {error} Correct it, or leave it out."
    labelled = fields.get("project_urls", {})
    for label in labelled:
        if not 0 < len(label) <= _LABEL_LIMIT:
            yield f"the Project-URL label {label!r}. Give it 1 to {_LABEL_LIMIT} characters."
    plain = filter(None, map(_stated, (fields.get("home_page"), fields.get("download_url"))))
    for url in (*plain, *labelled.values()):
        if not _is_web_address(url):
            yield f"the address {url!r}. Write it as https://host/path."


def _requirements(fields: RawMetadata) -> Iterator[str]:
    others = [*fields.get("provides_dist", []), *fields.get("obsoletes_dist", [])]
    for line in (*fields.get("requires_dist", []), *others):
        if (requirement := requirements.parse(line)) and requirement.url:
            yield f"the URL in `{requirement}`. Require a version instead."
        elif not requirement and line in others:
            yield f"`{line}` in Provides-Dist or Obsoletes-Dist. Write it as a requirement."


def _refused_in_metadata(fields: RawMetadata) -> Iterator[str]:
    """Each thing that PyPI refuses in metadata, and its fix.

    twine's reader checks what the specification asks.
    """
    if (version := fields.get("metadata_version")) and version not in _VERSIONS:
        yield (
            f"Metadata-Version {version}. Have the backend write {_VERSIONS[-1]}; if the server "
            "has since learnt it, pass --rules none."
        )
    if (length := len(fields.get("summary", ""))) > _SUMMARY_LIMIT:
        yield f"a summary of {length} characters. Shorten it to {_SUMMARY_LIMIT}."
    if _stated(fields.get("license")) and fields.get("license_expression"):
        yield "License beside License-Expression. Keep only the expression."
    if "dynamic" in map(str.lower, fields.get("dynamic", [])):
        yield "`Dynamic: Dynamic`. Remove that line."
    yield from _addresses(fields)
    yield from _requirements(fields)
    for classifier in fields.get("classifiers", []):
        if classifier.startswith(_PRIVATE):
            yield f"`{classifier}`, which marks it as private. Remove that, or upload it elsewhere."
        elif classifier in trove_classifiers.deprecated_classifiers:
            successors = " or ".join(trove_classifiers.deprecated_classifiers[classifier])
            fix = f"Use {successors}." if successors else "Remove it."
            yield f"the deprecated classifier `{classifier}`. {fix}"


def _unknown_classifiers(fields: RawMetadata) -> set[str]:
    """The classifiers that the installed list lacks. It ages, so this alone refuses nothing."""
    known = trove_classifiers.classifiers | trove_classifiers.deprecated_classifiers.keys()
    stated = filter(_stated, fields.get("classifiers", []))
    return {each for each in stated if each not in known and not each.startswith(_PRIVATE)}


def _classifiers_of(server: Server) -> set[str]:
    """The server's classifiers, or none if it does not say."""
    if settings.offline():
        return set()
    url = f"{server.index_urls[0].origin}/pypi?%3Aaction=list_classifiers"
    try:
        response = http.request("GET", url, attempts=2, allow_redirects=False)
    except RemoteError:
        return set()
    listed = set(response.text.splitlines())
    return listed if response.ok and listed & trove_classifiers.classifiers else set()


def _refused_classifiers(unknown: Collection[str], server: Server) -> set[str]:
    """The classifiers that the server's list lacks too. Without that list, each is a warning."""
    if not unknown:
        return set()
    if listed := _classifiers_of(server):
        return set(unknown) - listed
    for classifier in sorted(unknown):
        report.warning(
            f"The classifier `{classifier}` is not in torchship's list, and {server.name} gave "
            "none of its own. Unless it is new, the upload will be refused: check its spelling."
        )
    return set()


def _mib(size: float) -> str:
    return f"{size / MIB:.6g} MiB"


def description_problems(package: Package) -> Iterator[str]:
    """Why the description would not render.

    Only reStructuredText can fail to render, and it is what an unnamed type means.
    """
    import readme_renderer.rst

    content_type = package.fields.get("description_content_type") or "text/x-rst"
    description = package.fields.get("description", "")
    if description.strip() and content_type.partition(";")[0].strip().lower() == "text/x-rst":
        complaints = io.StringIO()
        if readme_renderer.rst.render(description, stream=complaints) is None:
            first = complaints.getvalue().replace("<string>:", "line ").strip().partition("\n")[0]
            yield (
                f"its description does not render as reStructuredText ({first}). Correct it, or "
                "set its content type to text/markdown."
            )


def file_problems(package: Package, server: Server) -> Iterator[str]:
    if 0 < server.max_file_size < package.size:
        yield (
            f"its {_mib(package.size)} are over the limit of {_mib(server.max_file_size)}. Build "
            "fewer GPU architectures or use publish-index; if the limit was raised, pass "
            "--max-file-size."
        )
    if server.pypi_rules:
        for each in (*_refused_in_file(package), *_refused_in_metadata(package.fields)):
            yield f"{server.name} refuses {each}"


def classifier_problems(
    packages: Sequence[Package], server: Server
) -> Iterator[tuple[Package, str]]:
    """The refused classifiers of a whole batch, so that the server is asked once."""
    if not server.pypi_rules:
        return
    unknown = [_unknown_classifiers(each.fields) for each in packages]
    refused = _refused_classifiers(set().union(*unknown), server)
    for package, its_own in zip(packages, unknown, strict=True):
        for each in sorted(its_own & refused):
            yield package, f"{server.name} has no classifier `{each}`. Correct it, or remove it."


def _of_version(page: ProjectPage, version: Version) -> Iterator[DistributionPackage]:
    for held in page.packages:
        try:
            if Version(held.version or "") == version:
                yield held
        except ValueError:
            continue


def _release_problems(package: Package, page: ProjectPage, server: Server) -> Iterator[str]:
    release = list(_of_version(page, package.version))
    stated = [each.upload_time for each in release if each.upload_time]
    times = [each if each.tzinfo else each.replace(tzinfo=UTC) for each in stated]
    if times and (age := datetime.now(UTC) - min(times)) > OPEN_FOR:
        yield (
            f"release {package.version} is {age.days} days old, and {server.name} closes a "
            f"release after {OPEN_FOR.days}. "
            + POST_RELEASE_FIX.format(version=package.version.base_version)
        )
    for held in release:
        if not package.wheel and held.package_type == "sdist":
            yield f"the release already has the source distribution {held.filename}. Leave it out."
    for held in page.packages:
        if held.digests.get("sha256") == package.sha256:
            yield f"{server.name} has the same bytes as {held.filename}. Leave it out."


def project_problems(new: Sequence[Package], page: ProjectPage, server: Server) -> Iterator[str]:
    """Why the server would refuse these new files of one project."""
    held = sum(each.size or 0 for each in page.packages)
    total = min(held, sys.maxsize) + sum(each.size for each in new)
    if new and 0 < server.max_project_size < total:
        yield (
            f"{page.project} would take {_mib(total)}, over the limit of "
            f"{_mib(server.max_project_size)}. Delete old nightlies; if the limit was raised, "
            "pass --max-project-size."
        )
    if new and page.status and page.status.value in ("archived", "quarantined"):
        yield f"{page.project} is {page.status.value}, and takes no uploads."
    if server.pypi_rules:
        for package in new:
            for each in _release_problems(package, page, server):
                yield f"{package.filename}: {each}"
