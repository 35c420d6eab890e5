"""Solving and installing conda packages in process, with py-rattler."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import exceptions

from torchship.core import cache, files, report, retry, settings, stored
from torchship.core.errors import BadInputError, DiskFullError, NoMatchError, RemoteError
from torchship.core.url import Url
from torchship.environment import linking
from torchship.environment.channels import MIRROR_VARIABLE, address, client, stored_name
from torchship.environment.lock import Lock, Package
from torchship.environment.spec import DEFAULT_CHANNEL
from torchship.model.cell import Platform

SOLVE_LIFETIME = 24 * 3600
_ATTEMPTS = 3
# No file of a cached package is newer than this one, unless it was edited.
_WHOLE = "info/inspected-by-torchship"
_LASTING_FAULT = re.compile(r"\b40[134]\b|[Nn]ot [Ff]ound|could not find|denied|dns error")
_TRANSFER_ERRORS = (
    exceptions.GatewayError,
    exceptions.FetchRepoDataError,
    exceptions.InstallerError,
    exceptions.IoError,
)
Result = TypeVar("Result")


def _gateway(channels: Sequence[str]) -> rattler.Gateway:
    return rattler.Gateway(
        cache_dir=cache.CONDA_REPODATA.folder(),
        default_config=rattler.SourceConfig(
            cache_action="force-cache-only" if settings.offline() else "cache-or-fetch"
        ),
        client=client(channels),
    )


def _transfer(what: str, start: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
    """Run a transfer, with retries.

    rattler retries each request briefly; this outlasts longer throttling.
    """

    def attempt() -> Result:
        try:
            return asyncio.run(start())
        except _TRANSFER_ERRORS as error:
            cause = str(error)
        if "No space left" in cause:
            raise DiskFullError(f"The disk filled up while {what}.")
        fix = f"Check the network and the channel. {MIRROR_VARIABLE} names a mirror."
        if settings.offline():
            fix = "Run once without --offline."
        failure = RemoteError(f"Failed while {what}.", details=[cause], fix=fix)
        if settings.offline() or _LASTING_FAULT.search(cause):
            raise failure
        raise retry.PassingError(f"Failed while {what}", failure, wait=retry.backoff(3))

    return retry.persist(attempt, attempts=_ATTEMPTS)


def match_spec(text: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(text)
    except (exceptions.InvalidMatchSpecError, exceptions.PackageNameMatcherParseError) as error:
        raise BadInputError(
            f"{text!r} is not a conda package: {error}.",
            fix="Write a name, with a version if wanted: openblas, cmake>=3.30, numpy=2.1.",
        ) from error


def to_record(package: Package) -> rattler.RepoDataRecord:
    base = address(package.channel)
    noarch: Any = package.noarch or None
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString(package.build),
        package.build_number,
        package.subdir,
        noarch=noarch,
        depends=list(package.depends),
        sha256=bytes.fromhex(package.sha256) or None,
        size=package.size or None,
        python_site_packages_path=package.site_packages or None,
    )
    url = f"{base}/{package.subdir}/{package.file}"
    return rattler.RepoDataRecord(record, package.file, url, base + "/")


def _to_package(record: rattler.RepoDataRecord, channels: Sequence[str]) -> Package:
    names = {address(each): stored_name(each) for each in (DEFAULT_CHANNEL, *channels)}
    base = str(Url.parse(record.url.rsplit("/", 2)[0]))
    return Package(
        name=record.name.normalized,
        version=str(record.version),
        build=str(record.build),
        build_number=record.build_number,
        channel=names.get(base, base),
        subdir=record.url.rsplit("/", 2)[1],
        file=record.file_name,
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        noarch="python" if record.noarch.python else "generic" if record.noarch.generic else "",
        site_packages=record.python_site_packages_path or "",
        depends=tuple(record.depends),
    )


def search(spec: str, platform: Platform, channels: Sequence[str] = ()) -> list[Package]:
    """Every build that matches `spec`, for any platform, with no solve."""
    sources = [address(each) for each in channels or (DEFAULT_CHANNEL,)]
    subdir: Any = platform.conda_subdir
    wanted = match_spec(spec)
    found = _transfer(
        f"looking for {spec}",
        lambda: _gateway(channels).query(sources, [subdir, "noarch"], [wanted], False),
    )
    return [_to_package(record, channels) for records in found for record in records]


def satisfies(packages: Iterable[Package], spec: str) -> bool:
    wanted = match_spec(spec.rpartition("::")[2])
    return any(wanted.matches(to_record(package)) for package in packages)


def _solve(specs: Sequence[str], channels: Sequence[str], keep: Sequence[Package]) -> list[Package]:
    named = [spec.partition("::")[0] for spec in specs if "::" in spec]
    channels = list(dict.fromkeys([*(channels or (DEFAULT_CHANNEL,)), *named]))
    # A named channel must point at the mirror too.
    wanted = [
        match_spec(spec.replace(f"{DEFAULT_CHANNEL}::", f"{address(DEFAULT_CHANNEL)}::"))
        for spec in specs
    ]

    def start() -> Coroutine[Any, Any, list[rattler.RepoDataRecord]]:
        return rattler.solve(
            [address(each) for each in channels],
            wanted,
            gateway=_gateway(channels),
            locked_packages=[to_record(each) for each in keep],
            virtual_packages=_virtual_packages(),
        )

    try:
        return [_to_package(each, channels) for each in _transfer("reading conda channels", start)]
    except exceptions.SolverError as error:
        raise NoMatchError(
            f"{', '.join(channels)} cannot provide these packages together.",
            details=str(error).splitlines()[:30],
            fix="Check the names and versions above, or add the channel that has them.",
        ) from error


def _virtual_packages() -> list[rattler.GenericVirtualPackage]:
    """The machine's virtual packages, less the GPU driver, so that every machine solves alike."""
    detected = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    generic = [each.into_generic() for each in detected]
    asked = "CONDA_OVERRIDE_CUDA" in os.environ
    return [each for each in generic if asked or not each.name.normalized.startswith("__cuda")]


def solve(
    specs: Sequence[str],
    platform: Platform,
    channels: Sequence[str] = (),
    keep: Sequence[Package] = (),
) -> tuple[Package, ...]:
    """The packages that meet `specs`.

    An answer is remembered for a day, and for longer when the channels cannot be reached.
    """
    key = files.fingerprint(
        specs,
        channels,
        [address(each) for each in channels or (DEFAULT_CHANNEL,)],
        [(each.stem, each.sha256) for each in keep],
        str(platform),
        sorted(map(str, _virtual_packages())),
    )
    path = cache.CONDA_SOLVES.folder() / f"{key}.json"
    remembered = earlier.packages if (earlier := stored.recall(Lock, path)) else None
    # A channel of the user's own changes whenever they publish to it.
    settled = set(channels) <= {DEFAULT_CHANNEL}
    fresh = remembered and settled and time.time() - path.stat().st_mtime < SOLVE_LIFETIME
    if remembered and (fresh or settings.offline()):
        return remembered
    report.progress("solving")
    try:
        packages = tuple(sorted(_solve(specs, channels, keep), key=lambda each: each.name))
    except RemoteError:
        if not remembered:
            raise
        report.warning("The conda channels cannot be reached; using the packages chosen last time.")
        return remembered
    Lock(platform, packages).write(path)
    return packages


def installed(prefix: Path, channels: Sequence[str] = ()) -> list[Package]:
    records = sorted(prefix.glob("conda-meta/*.json"))
    return [_to_package(rattler.PrefixRecord.from_path(path), channels) for path in records]


def _is_cached(folder: Path) -> bool:
    """Whether the package is there, with no file missing, cut off or edited."""
    mark = folder / _WHOLE
    try:
        entries = json.loads((folder / "info/paths.json").read_bytes())["paths"]
        newest = 0
        for entry in entries:
            status = os.lstat(f"{folder}/{entry['_path']}")
            if entry["path_type"] == "hardlink":
                newest = max(newest, status.st_mtime_ns)
                if status.st_size != entry.get("size_in_bytes", status.st_size):
                    raise ValueError(entry)
        if mark.exists() and newest <= mark.stat().st_mtime_ns:
            return True
    except (OSError, ValueError, KeyError):
        # The oldest packages list their files without sizes.
        return (folder / "info/files").exists() and not (folder / "info/paths.json").exists()
    return False


def _has_scripts(folder: Path) -> bool:
    return any(path for top in ("bin", "Scripts") for path in folder.glob(f"{top}/.*-link.*"))


def install(
    packages: Sequence[Package], prefix: Path, channels: Sequence[str] = (), *, afresh: bool = False
) -> None:
    """Make `prefix` hold exactly these conda packages. `afresh` trusts nothing that is there."""
    if afresh:
        for record in prefix.glob("conda-meta/*.json"):
            record.unlink()
    store = cache.CONDA_PACKAGES.folder()
    present = {path.stem for path in prefix.glob("conda-meta/*.json")}
    new = [each for each in packages if each.stem not in present]
    missing = [each for each in new if not _is_cached(store / each.stem)]
    remote = [each for each in missing if not address(each.channel).startswith("file:")]
    if remote and settings.offline():
        raise RemoteError(
            f"{', '.join(each.name for each in remote)} must be downloaded, but --offline is set.",
            fix="Run once without --offline.",
        )
    # Conda packages unpack to about four times their size.
    fetched = 4 * sum(each.size for each in missing)
    files.require_space(store, fetched, "The conda environment")
    size = 4 * sum(each.size for each in new)
    linked = linking.choose(store, prefix, size, fetched, "The conda environment")
    download = report.size(sum(each.size for each in missing))
    report.progress(f"{len(packages)} conda packages, {download} to download")

    def hold(wanted: Iterable[Package], *, links: bool, scripts: bool) -> None:
        records = [to_record(each) for each in wanted]
        _transfer(
            "installing conda packages",
            lambda: rattler.install(
                records,
                prefix,
                client=client(channels),
                show_progress=False,
                execute_link_scripts=scripts,
                cache_dir=store,
                config=rattler.Config.from_toml(f"allow-hard-links = {str(links).lower()}"),
            ),
        )

    guarded = linked and not linking.links_everything()
    # A package that another cell is still unpacking looks damaged, so only one of them fetches.
    with files.locked("conda's downloads") if missing else nullcontext():
        lacking = [store / each.stem for each in missing if not _is_cached(store / each.stem)]
        for folder in lacking:
            if (folder / _WHOLE).exists():
                report.warning(f"The cache's {folder.name} had been edited, and is fetched again.")
            shutil.rmtree(folder, ignore_errors=True)
        hold(packages, links=linked, scripts=not guarded)
        for folder in lacking:
            with suppress(FileNotFoundError):
                (folder / _WHOLE).touch()
    if guarded and any(_has_scripts(store / each.stem) for each in new):
        # A script would edit files while they are still linked, so these packages are copied.
        hold((each for each in packages if each not in new), links=False, scripts=False)
        hold(packages, links=False, scripts=True)
    elif guarded:
        inside = (os.path.join(top, name) for top, _, names in os.walk(prefix) for name in names)
        linking.copy_small_files(prefix, inside)
