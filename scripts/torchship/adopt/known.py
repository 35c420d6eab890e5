"""The commands and actions of old jobs that init knows."""

import re

from torchship.adopt.old_workflows import BUILDS, DOCS, RUNS, TESTS

# These only prepare the runner, as torchship's jobs do for themselves.
PREPARING_ACTION = re.compile(
    r"actions/cache(/\w+)?|actions/setup-python|astral-sh/setup-uv|ilammy/msvc-dev-cmd"
    r"|jlumbroso/free-disk-space|hendrikmuhs/ccache-action|jimver/cuda-toolkit"
    r"|conda-incubator/setup-miniconda|actions/configure-pages|actions/checkout"
)
OTHER_INPUTS = {"repository", "ref", "path", "environment-file", "python-version-file"}
HARMLESS = re.compile(
    r"(ls|pwd|df|du|free|nproc|lscpu|uname|which|printenv|date|nvidia-smi|true|tree)( [^=]*)?"
    r"|env|set [-+][\w -]+|\S+ (--version|-V)|(uv )?pip3? (list|freeze|show|cache|debug)\b.*"
    r"|(uv |virtualenv|venv)(venv|python install|cache)?( (?!run|pip|sync|build|publish|tool).*)?"
    r"|(source|\.) \S+/activate|conda (info|list|activate|init)\b.*|twine check\b.*"
    r"|torch\.utils\.collect_env|rm -rf (dist|build)/?( (dist|build)/?)?"
    r"|sudo rm -rf( /(usr|opt)/\S+)+|sudo apt(-get)? update|mkdir( -p)? [\w./-]+|cat [\w./\"-]+"
    r"|sudo apt(-get)? (clean|autoremove)( -y)?|(sudo )?docker (system|image) prune( -[\w-]+)*"
    r"|(uv )?pip3? uninstall -y( (twine|pkginfo))+"
    r"|setuptools_scm( --force-write-version-files)?"
    r"|chmod \+x \S+|git fetch( --(prune|unshallow|tags))+"
    r"|git config( --global)? user\.(name|email) \S+"
    r"""|python3? -c ["']import (torch|sys); ?print\([^;]*\)["']"""
)
BUILD = re.compile(
    r"(uv |pyproject-|pipx run )?build"
    r"( (--sdist|--wheel|-[swn]|--no-isolation|(--outdir|-o) \S+|\.))*"
    r"|python3? setup\.py( -q)?( (sdist|bdist_wheel|clean|--dist-dir[ =]\S+))+"
    r"|(poetry|hatch|flit|pdm) build|pip3? wheel( (\.|--no-deps|--no-build-isolation|-v+|-w \S+))+"
)
DOCS_BUILD = re.compile(
    r"make (-C docs?/? )?html|mkdocs build|sphinx(-build)?( -[bM] html)?( [\w./]+){2}"
)
OWN_PROGRAM = re.compile(
    r"((python[\d.]* (?=\S+\.py)|(ba)?sh (?=\S+\.sh)|(?=\./\S+\.sh))(?P<file>[\w./-]+)"
    r"|make(?: -C (?P<folder>[\w./-]+))?(?! .*-C))( .*)?"
)
CHECK = re.compile(r"(ruff (check|format --check)|flake8|mypy|pylint|(black|isort) --check)\b.*")
ADDRESS = re.compile(r"""["']?(git\+https://[\w.-]+/[\w./@-]+)["']?(?= )""")
IN_PLACE = re.compile(r"python3? setup\.py( (build|develop|install|build_ext|--inplace|-i))+")
UPLOADS = {
    "pypi": r"gh-action-pypi-publish|twine upload|(uv|poetry|flit|hatch|pdm) publish"
    r"|publish_to_pypi",
    "release": r"action-gh-release|create-release|upload-release-asset|gh release (create|upload)",
    "s3": r"aws s3 (cp|sync).*(whl|wheel|dist)",
    "deploy": r"gh-deploy|actions-gh-pages|github-pages-deploy-action",
}
# A program that does one of these cannot run beside an installed wheel.
NOT_FOR_TESTS = "|".join(
    [
        *UPLOADS.values(),
        r"\b(pip|conda|uv)3?\b.*\b(install|sync)\b|setup\.py|GITHUB_|git push|wheel",
    ]
)
# These say what a command is for, also where it is not understood.
SIGNS = {
    "tests": rf"{TESTS}|{RUNS}(\b(tox|nox)\b(?!.*(lint|typ|doc|format))"
    r"|\bmake \S*test|\btest_all\w+|(run_\w*tests?|\btests?)\.(sh|py)\b)",
    "wheel": BUILDS,
    "docs": DOCS,
    **UPLOADS,
}
UV_RUN = (
    r"uv run (?:--(?:no-sync|frozen|locked|all-extras|no-dev|(?:extra|group|python|with) \S+) )*"
)
TORCH_INDEX = re.compile(r"https://download\.pytorch\.org/whl/(nightly/)?(cpu|cu\d+)/?")
CODECOV_INPUTS = {
    "token",
    "file",
    "files",
    "name",
    "verbose",
    "fail_ci_if_error",
    "slug",
    "env_vars",
}
