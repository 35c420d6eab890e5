"""The fix for docs that need a program which pip cannot install."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable

_CONDA_PACKAGES = {
    "pandoc": "pandoc",
    "doxygen": "doxygen",
    "dot": "graphviz",
    "ffmpeg": "ffmpeg",
    "plantuml": "plantuml",
}
# conda-forge has TeX's programs, but not the LaTeX packages that Sphinx uses.
_OF_TEX = ("latex", "pdflatex", "xelatex", "lualatex", "latexmk", "dvipng", "dvisvgm")
_PROGRAM = re.compile(
    rf"(?<![\w/\\.-])({'|'.join([*_CONDA_PACKAGES, *_OF_TEX])})(?![\w/\\-]|\.\w)", re.IGNORECASE
)
_ABSENT = re.compile(
    r"(not|n't|not be|No \w+ was) found|cannot be run|No such file or directory|is not recognized"
    r"|failed to execute",
    re.IGNORECASE,
)


def named_in(line: str) -> list[str]:
    """The programs that this line of a log may say are missing."""
    return [name.lower() for name in _PROGRAM.findall(line)] if _ABSENT.search(line) else []


def fix(programs: Iterable[str], search_path: str | None) -> str:
    """The advice for those of `programs` that are indeed not on the docs' PATH."""
    absent = [name for name in dict.fromkeys(programs) if not shutil.which(name, path=search_path)]
    sentences = [
        f"The docs need the program {name}: add {_CONDA_PACKAGES[name]} to docs-packages."
        for name in absent
        if name in _CONDA_PACKAGES
    ]
    if of_tex := [name for name in absent if name in _OF_TEX]:
        sentences.append(
            f"The docs need {' and '.join(of_tex)}: install TeX Live on the machine, as with "
            "`apt-get install texlive-latex-extra latexmk dvipng`. For formulas alone, "
            "sphinx.ext.mathjax needs no TeX."
        )
    return " ".join(sentences)
