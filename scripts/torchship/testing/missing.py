"""The fix for tests or docs that failed for lack of a module."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

_MISSING = re.compile(
    r"(?:No module named|[Nn]o theme named|Unrecognised theme name:?) ['\"]?([A-Za-z_][\w.-]*\w|\w)"
    r"|The \"([\w-]+)\" plugin is not installed"
)
_RELATIVE_IMPORT = re.compile(r"attempted relative import|^E +ImportError: .* from 'tests?'", re.M)
# Modules and themes that are not named as their packages are.
_PACKAGES = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "material": "mkdocs-material",
    "pymdownx": "pymdown-extensions",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def named_in(text: str) -> list[str]:
    return [module or plugin for module, plugin in _MISSING.findall(text)]


def fix(modules: Iterable[str], own: Collection[str], purpose: str) -> str:
    """The advice for missing `modules`.

    `own` are the wheel's top-level packages, and `purpose` is 'import', 'test' or 'docs'.
    """
    names = list(dict.fromkeys(modules))[:5]
    inside = [name for name in names if name.partition(".")[0] in own]
    others = [
        f"{name} ({package})" if (package := _PACKAGES.get(name.partition(".")[0])) else name
        for name in names
        if name not in inside
    ]
    sentences = []
    if others and purpose == "import":
        sentences.append(
            f"Add the package that has {', '.join(others)} to the project's own requirements: "
            "dependencies in pyproject.toml, or install_requires in setup.py or setup.cfg."
        )
    elif others:
        sentences.append(
            f"Add the package that has {', '.join(others)} to {purpose}-requirements, or name "
            f"what lists it in {purpose}-extras, {purpose}-groups or {purpose}-requirements-files."
        )
        if purpose == "test":
            sentences.append(
                "If it is a file of the project, restore it, or choose the other tests with "
                "test-command."
            )
    if inside:
        sentences.append(
            f"The wheel has no {', '.join(inside)}. Have the build include it: a folder with no "
            "__init__.py is often left out."
        )
        if purpose == "test":
            sentences.append(
                "If it only serves the tests, move it into a folder named tests, or leave it out "
                "with pytest's --ignore."
            )
    return " ".join(sentences)


def fix_of_helper(messages: Iterable[str]) -> str:
    """The advice for tests that import a module from their own folder."""
    if not any(map(_RELATIVE_IMPORT.search, messages)):
        return ""
    return (
        "A test imports a module from its own folder. Put that module and an __init__.py there, "
        "or choose the other tests with test-command."
    )
