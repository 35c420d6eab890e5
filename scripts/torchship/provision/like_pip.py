"""Has uv install a list of requirements as pip would."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship.core import files, report, settings
from torchship.core.errors import RemoteError
from torchship.core.url import Url
from torchship.environment import installer, private_addresses
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import Entry, Listed
from torchship.environment.uv_sources import Index


@dataclass(frozen=True)
class UvCall:
    """One run of uv. `left_out` are packages that it must not install, whoever needs them.

    `overrides` take the place of every requirement of their name. `indexes` are by package.
    `for_builds` are constraints on what the builds of packages require.
    """

    entries: Sequence[Entry]
    arguments: Sequence[str] = ()
    left_out: Sequence[str] = ()
    overrides: Sequence[Entry] = ()
    indexes: Mapping[str, Index] = field(default_factory=dict)
    for_builds: Sequence[Entry] = ()


def _as_pyproject(indexes: Mapping[str, Index]) -> str:
    """The indexes as a pyproject.toml.

    A requirements file has no way to tie a package to an index.
    """

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines = ["[project]", 'name = "torchship-sources"', 'version = "0"']
    lines += [f"dependencies = {text(list(indexes))}", "[tool.uv.sources]"]
    lines += [f"{name} = {{ index = {text(each.name)} }}" for name, each in indexes.items()]
    for each in dict.fromkeys(indexes.values()):
        lines += ["[[tool.uv.index]]", f"name = {text(each.name)}", f"url = {text(each.url)}"]
        lines += ["explicit = true", f"format = {text('flat' if each.flat else 'simple')}"]
    return "\n".join(lines)


@dataclass(frozen=True)
class Pip:
    """Installs lists of requirements into one environment.

    `variables` are added to the environment's, and `what` starts a sentence.
    """

    environment: Environment
    listed: Listed
    variables: Mapping[str, str]
    what: str
    cwd: Path

    @property
    def all_variables(self) -> dict[str, str]:
        return {**self.environment.isolated_variables(for_pip=False), **self.variables}

    def _sources(self, call: UvCall) -> dict[str, str]:
        """The indexes and find-links of a call.

        Addresses may hold credentials, so they travel in variables.
        """
        listed, known = self.listed, self.all_variables
        extra = known.get("UV_EXTRA_INDEX_URL") or known.get("PIP_EXTRA_INDEX_URL", "")
        found = {}
        # Such an index also serves what its packages require.
        if general := [i for i in call.indexes.values() if not (i.explicit or i.flat)]:
            named = dict.fromkeys(f"{each.name}={each.url}" for each in general)
            found["UV_INDEX"] = " ".join([*named, *known.get("UV_INDEX", "").split()])
        if indexes := [*extra.split(), *listed.extra_indexes]:
            found["UV_EXTRA_INDEX_URL"] = " ".join(indexes)
            # uv stops at the first index that has a name, where pip takes the best of them all.
            found["UV_INDEX_STRATEGY"] = known.get("UV_INDEX_STRATEGY") or "unsafe-best-match"
        if listed.index:
            found |= {"UV_DEFAULT_INDEX": listed.index, "UV_INDEX_URL": ""}
        if listed.find_links:
            found["UV_FIND_LINKS"] = ",".join([*installer.usable_links(known), *listed.find_links])
        return found

    def _drop_silent_source(self, error: RemoteError) -> bool:
        output = "".join("".join(error.details).split())
        for places in (self.listed.extra_indexes, self.listed.find_links):
            for place in places:
                if (url := Url.parse(place)).is_web and str(url).rstrip("/") in output:
                    report.warning(f"{url} does not answer, so no package comes from there.")
                    places.remove(place)
                    return True
        return False

    def _is_private(self, call: UvCall) -> bool:
        listed = self.listed
        addresses = [each.url for each in (*call.entries, *call.overrides, *call.for_builds)]
        addresses += [each.url for each in call.indexes.values()]
        addresses += [listed.index, *listed.extra_indexes, *listed.find_links]
        return any(map(private_addresses.is_private, addresses))

    def run(self, call: UvCall, more: Mapping[str, str], on_line: Callable[[str], None]) -> None:
        wanted = [each for each in call.entries if not each.constraint]
        if not wanted:
            return
        cached = settings.offline() or not self._is_private(call)
        arguments = [*dict.fromkeys(self.listed.arguments), *call.arguments]
        arguments += [] if call.indexes else ["--no-sources"]
        arguments += [] if cached else ["--no-cache"]
        for entry in call.entries:
            flag = f"--config-settings-package={entry.name}:" if entry.name else "--config-setting="
            arguments += [flag + setting for setting in entry.config_settings]
        lines, lists = [each.line for each in wanted], {}
        with (
            files.temporary("torchship-") as folder,
            private_addresses.removed(self.environment, cached=cached),
        ):

            def written(name: str, text: Sequence[str]) -> Path:
                files.write_text(folder / name, "\n".join(text))
                return folder / name

            if limits := [each.line for each in call.entries if each.constraint]:
                # The flag would take the place of the variable, which holds torch.
                lines.append(f"-c {written('constraints.txt', limits).as_uri()}")
            if "DIST_EXTRA_CONFIG" not in self.all_variables:
                # setuptools keeps the binary in a folder's `build`, whatever torch it was made for.
                lists["DIST_EXTRA_CONFIG"] = str(written("anew.cfg", ["[build_ext]", "force = 1"]))
            if call.left_out:
                lists["UV_EXCLUDE"] = written("left-out.txt", call.left_out).as_uri()
            if call.overrides:
                ours = written("overrides.txt", list(map(str, call.overrides))).as_uri()
                lists["UV_OVERRIDE"] = f"{ours} {self.all_variables.get('UV_OVERRIDE', '')}".strip()
            if call.indexes:
                arguments += ["-r", str(written("pyproject.toml", [_as_pyproject(call.indexes)]))]
            if call.for_builds:
                ours = written("for-builds.txt", list(map(str, call.for_builds))).as_uri()
                lists["UV_BUILD_CONSTRAINT"] = (
                    f"{ours} {more.get('UV_BUILD_CONSTRAINT', '')}".strip()
                )
            while True:
                try:
                    installer.install(
                        self.environment,
                        lines,
                        arguments=arguments,
                        variables={**self.variables, **self._sources(call), **more, **lists},
                        what=self.what,
                        cwd=self.cwd,
                        on_line=on_line,
                    )
                    return
                except RemoteError as error:
                    if not self._drop_silent_source(error):
                        raise


def named(entry: Entry, run: Callable[[UvCall], Sequence[str]]) -> Entry:
    """The entry with its package's name.

    Only its own build knows what a folder or an address holds. `run` gives uv's lines.
    """
    alone = replace(entry, editable=False, constraint=False, marker="", hashes=())
    lines = run(UvCall([alone], ["--dry-run", "--no-deps", "--reinstall"]))
    for line in reversed(lines):
        if found := re.match(r"\s*\+ ([\w.-]+)", report.plain(line)):
            return replace(entry, name=canonicalize_name(found[1]))
    raise entry.origin.refusal(f"{entry} holds no package.", "Write it as `name @ address`.")
