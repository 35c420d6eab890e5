"""What a user asks a cell to be. A matrix lists several of each, and other commands take one."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torchship.core.options import Options, only_one, option
from torchship.core.values import Split
from torchship.model.accelerators import VariantKind
from torchship.model.cell import Channel, Compiler, Platform, Python, Variant
from torchship.model.versions import VersionSpec


@dataclass(frozen=True, kw_only=True)
class Axes(Options):
    TITLE = "Cells"
    CONFIG = "shared"

    python_version: tuple[Python, ...] = option(
        (),
        help="Python versions, such as `3.12` or the free-threaded `3.14t`.",
        default_text="that of the machine's `python3`",
        common=True,
    )
    torch_version: tuple[VersionSpec, ...] = option(
        (),
        help="Torch versions: exact (`2.13.0`), a minor's newest (`2.13`), the newest in a range "
        "(`>=2.12,<2.14`), `latest`, `oldest`, `all` (each minor) or `nightly`. With a variant, "
        "as in `2.12+cu126`, an entry is for that variant alone.",
        default_text="`latest`",
        common=True,
        split=Split.VERSIONS,
        metavar="VERSION",
    )
    torch_channel: Channel | None = option(
        None,
        help="Which of torch's builds to take.",
        default_text="`release`, unless the version or `torch-wheels` is a nightly",
    )
    variant: tuple[Variant, ...] = option(
        (),
        help="`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.",
        default_text="`cpu`",
        common=True,
    )
    compiler: tuple[Compiler, ...] = option(
        (),
        help="`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine's "
        "own, which macOS and Windows always take; `none`.",
        default_text="`gcc`",
    )
    platform: tuple[Platform, ...] = option(
        (),
        help="`linux-x86_64`, `linux-aarch64`, `macos-arm64` and `windows-x86_64`.",
        default_text="for `wheels`, the machine's; for `generate-matrix`, `linux-x86_64`",
    )
    live_variants: tuple[VariantKind, ...] = option(
        (), help="Add every variant of these kinds that torch has now."
    )

    @property
    def one_python(self) -> Python | None:
        return only_one(self.python_version, "python-version")

    @property
    def one_torch(self) -> VersionSpec | None:
        return only_one(self.torch_version, "torch-version")

    @property
    def one_variant(self) -> Variant | None:
        return only_one(self.variant, "variant")

    @property
    def one_compiler(self) -> Compiler | None:
        return only_one(self.compiler, "compiler")

    def with_one_variant_source(self) -> Axes:
        """These axes, keeping only the caller's choice between variant and live-variants.

        `--variant cpu` replaces the config's live-variants, as it does the config's variant.
        """
        named, live = self.given_by("variant"), self.given_by("live_variants")
        if (named == "caller") == (live == "caller"):
            return self
        return replace(self, live_variants=()) if named == "caller" else replace(self, variant=())
