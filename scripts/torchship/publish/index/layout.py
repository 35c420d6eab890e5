"""The addresses of a project's own choosing, at which an index lists its files too."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torchship.core.errors import BadInputError

FIELDS = (
    *("project", "variant", "accelerator", "cuda_major", "cuda_minor"),
    *("torch_major", "torch_minor", "torch_patch"),
)
_FIELD = re.compile(r"\{([^{}]*)\}")
_PATH = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*(/|\.html)", re.ASCII)
_PROJECT_FOLDER = "/{project}/"
_FIX = (
    "For --index-url, write a folder that ends in `{project}/`, as in "
    "`pt{torch_major}{torch_minor}{variant}/{project}/`. For -f, write a page that ends in "
    "`.html`. Both start at --to."
)


@dataclass(frozen=True, order=True)
class PageTemplate:
    """The path of a page, with fields that depend on the file that it lists."""

    text: str

    @classmethod
    def parse(cls, text: str) -> PageTemplate:
        if unknown := [name for name in _FIELD.findall(text) if name not in FIELDS]:
            raise BadInputError(
                f"The layout {text!r} has the unknown field {{{unknown[0]}}}.",
                fix=f"The fields are {', '.join(FIELDS)}.",
            )
        made = cls(text)
        is_page = made.is_project_folder or text.endswith(".html")
        if not (is_page and _PATH.fullmatch(_FIELD.sub("x", text))):
            raise BadInputError(f"The layout {text!r} is not the path of a page.", fix=_FIX)
        return made

    @property
    def is_project_folder(self) -> bool:
        return f"/{self.text}".endswith(_PROJECT_FOLDER)

    def fill(self, fields: Mapping[str, str]) -> str:
        """The path, or '' for a file that lacks one of its fields."""
        known = all(fields.get(name) for name in _FIELD.findall(self.text))
        return self.text.format_map(fields) if known else ""

    def __str__(self) -> str:
        return self.text
