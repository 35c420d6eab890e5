"""Packages in folders, whose backend needs nothing from an index and builds at once."""

import json

from support.git_host import write_site
from support.wheels import make_wheel

# Each package installs NAME.txt, with the text of its `says`. Its build adds those that it `reads`.
_BACKEND = """\
import glob, sys, tomllib, zipfile

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
name = project["name"].replace("-", "_")
stem = f"{name}-{project['version']}"


def build_wheel(folder, config_settings=None, metadata_directory=None):
    found = {path for each in sys.path for path in glob.glob(f"{each}/tsx_*.txt")}
    read = [open(path).read() for path in sorted(found)]
    lines = [f"Name: {name}", f"Version: {project['version']}"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    for extra, needs in project.get("optional-dependencies", {}).items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f"Requires-Dist: {each}; extra == '{extra}'" for each in needs]
    members = {
        f"{stem}.dist-info/METADATA": "\\n".join(["Metadata-Version: 2.1", *lines, ""]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n",
        f"{stem}.dist-info/RECORD": "",
        f"{name}.txt": "+".join([open("says").read(), *read]),
    }
    with zipfile.ZipFile(f"{folder}/{stem}-py3-none-any.whl", "w") as wheel:
        for member, text in members.items():
            wheel.writestr(member, text)
    with open("builds", "a") as log:
        log.write("x")
    return f"{stem}-py3-none-any.whl"


build_editable = build_wheel
"""


def package(folder, name, *, needs=(), reads=(), more="", says="folder", version="1"):
    """`more` is added to its pyproject.toml."""
    pyproject = (
        f"[build-system]\nrequires = {json.dumps(list(reads))}\n"
        "build-backend = 'backend'\nbackend-path = ['.']\n"
        f"[project]\nname = '{name}'\nversion = '{version}'\nrequires-python = '>=3.11'\n"
        f"dependencies = {json.dumps(list(needs))}\n{more}\n"
    )
    return write_site(folder, {"pyproject.toml": pyproject, "backend.py": _BACKEND, "says": says})


def released(folder, name, says, version="9", **details):
    files = {f"{name.replace('-', '_')}.txt": says}
    return make_wheel(folder, name, version, files=files, **details)


def said(prefix):
    """What each installed package says, by name."""
    paths = prefix.glob("lib/*/site-packages/*.txt")
    return {path.stem.replace("_", "-"): path.read_text() for path in paths}
