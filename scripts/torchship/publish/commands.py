"""The options of publish-pypi, and those that every publishing command has."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split
from torchship.model.cell import Variant
from torchship.wheelfile.finding_names import FindingName
from torchship.wheelfile.options import max_file_size_option

# A finding about the files together, which no build or audit has.
MIXED_VERSIONS = "mixed-versions"


@dataclass(frozen=True, kw_only=True)
class BatchOptions(Options):
    TITLE = "What is sent"

    packages_dir: Path = option(
        Path("dist"),
        help="The folder that holds the files, in subfolders too. It is never changed.",
        default_text="`dist`, or `wheelhouse` if there is no `dist`",
        aliases=("packages_dir",),
        common=True,
    )
    matrix: str = option(
        "",
        help="The planned rows, as generate-matrix gives them. Only the wheels of rows marked for "
        "publishing are sent, and nothing is if one of those is missing.",
        config="none",
        metavar="FILE|-|JSON",
        large=True,
    )
    only: Literal["all", "sdist", "wheels"] = option(
        "all",
        help="Send only the source distribution, or only the wheels. The other files are not "
        "checked.",
    )
    variant: tuple[Variant, ...] = option(
        (), help="Send only the wheels of these variants.", default_text="all"
    )
    torch_version: tuple[str, ...] = option(
        (),
        help="Send only the wheels built against these torch minors, such as `2.13`.",
        default_text="all",
        split=Split.VERSIONS,
    )
    waive: tuple[Literal[FindingName, "mixed-versions"], ...] = option(
        (),
        help="Names of findings to accept: the audit's, or `mixed-versions` to send several "
        "versions of one project. Each waiver is printed.",
        config="shared",
        metavar="NAME",
    )
    dry_run: bool = option(
        False, help="Run every check, and send nothing.", config="none", common=True
    )


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    TITLE = "The server"

    repository_url: str = option(
        "",
        help="The address that takes uploads, or `pypi` or `testpypi`.",
        default_text="`pypi`",
        aliases=("repository_url",),
        metavar="URL",
        common=True,
    )
    index_url: str = option(
        "",
        help="The same server's simple index, which shows what it already holds.",
        default_text="found from `repository-url`",
        metavar="URL",
    )
    listing_wait: float = option(
        60,
        help="How long `index-url` may take to list the uploaded files. With 0, a file that it "
        "does not list gives only a warning.",
        metavar="SECONDS",
    )
    rules: Literal["auto", "pypi", "none"] = option(
        "auto",
        help="Which server's rules to check before uploading. `auto` is `pypi` if the address's "
        "path is `/legacy/`, as on PyPI and TestPyPI.",
    )
    max_file_size: float | None = max_file_size_option()
    max_project_size: float | None = option(
        None,
        help="The server's limit for all files of a project, in MiB.",
        default_text="10240 under PyPI's rules",
        metavar="MIB",
    )


@dataclass(frozen=True, kw_only=True)
class IdentityOptions(Options):
    TITLE = "Credentials and attestations"

    user: str = option("__token__", help="The user name.", env="TORCHSHIP_USER")
    token: str = option(
        "",
        help="The API token or password. Without one, trusted publishing is used.",
        secret=True,
        env="TORCHSHIP_TOKEN",
        aliases=("password",),
        common=True,
    )
    attestations: bool = option(
        True,
        help="With trusted publishing, sign each file as PEP 740 describes. Servers other than "
        "PyPI and TestPyPI get attestations only with `sigstore-trust-config`.",
    )
    sigstore_trust_config: Path | None = option(
        None,
        help="The client trust config of a private Sigstore.",
        default_text="the public Sigstore",
    )


@dataclass(frozen=True, kw_only=True)
class PreflightOptions(Options):
    TITLE = "Before the upload"

    skip_existing: bool = option(
        False,
        help="Succeed even if the index already has every file, with the same bytes.",
        aliases=("skip_existing",),
        common=True,
    )
    remove_local_label: bool = option(
        False, help="Send copies whose version has no `+cu130`, as PyPI demands.", common=True
    )
    verify_metadata: bool = option(
        True, help="Check that the description renders.", aliases=("verify_metadata",)
    )
    print_hash: bool = option(
        True, help="Show each file's SHA-256 in the closing table.", aliases=("print_hash",)
    )


@dataclass(frozen=True, kw_only=True)
class PypiOptions(Options):
    batch: BatchOptions = group(BatchOptions)
    server: ServerOptions = group(ServerOptions)
    identity: IdentityOptions = group(IdentityOptions)
    preflight: PreflightOptions = group(PreflightOptions)


OUTPUTS = {
    "published": "The files that this run sent, as JSON.",
    "skipped": "The files that were already there with the same bytes, as JSON.",
    "unsent": "The files still to send, after a failure or a dry run, as JSON.",
    "waived": "The names that are waived for each wheel, as JSON. Not set if there are none.",
}

COMMANDS = (
    Command(
        name="publish-pypi",
        summary="Check a whole batch, then upload it to PyPI or a compatible index.",
        options=PypiOptions,
        function="torchship.publish.pypi.run:publish_pypi",
        outputs=OUTPUTS,
        lock="publish",
    ),
)
