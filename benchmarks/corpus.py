"""Runs `init` and `wheels` on real libraries: `scripts/dev python benchmarks/corpus.py [NAME...]`.

It prints what each needed besides what init wrote, and whether its tests do the same in a plain
venv. Results are kept in --folder, so a second run goes on where the first stopped. It needs the
torch wheel that scripts/test fetches, and Rust's registry for one library. The exit code is 1 if a
target is missed.
"""

import argparse
import configparser
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import tomlkit
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from maintenance import ROOT, sources
from support import real_torch, servers
from torchship.adopt import config_file
from torchship.core import config, files
from torchship.project.facts import Project

TARGET = 27
BOUNDS = """\
Each library is built for one cell, and its wheel is audited, installed and imported. Where its
source distribution has tests, pytest collects them all and runs 20, chosen by a hash of their IDs.
The same command then runs in a venv with the same packages and an editable install.
The tests' HTTP proxy is an empty server on loopback, so they download nothing."""
CPU_TORCH = f"--torch-version={real_torch.TORCH_VERSION.partition('+')[0]}"
CUDA_ARCHITECTURE = "8.0"
# Naming a variant would give a pure wheel a local label that it otherwise lacks.
CELLS = {
    "pure": [CPU_TORCH],
    "compiled": [CPU_TORCH, "--variant=cpu"],
    "cuda": [
        "--torch-version=2.11.0",
        "--variant=cu130",
        f"--cuda-architectures={CUDA_ARCHITECTURE}",
    ],
}


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    backend: str
    code: str = "pure"
    python: str = real_torch.PYTHON_VERSION
    fix: dict = field(default_factory=dict)
    fix_in: str = "settings"
    differs: str = ""
    variables: dict = field(default_factory=dict)


def libraries():
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return {name: Library(name, **entry) for name, entry in listed.items()}


def variables_of_tests(folder, notes, nowhere):
    """`folder` gets the plugin, apart from the other benchmarks, which would shadow modules."""
    shutil.copy(Path(__file__).with_name("corpus_slice.py"), folder)
    return {
        "PYTHONPATH": str(folder),
        "PYTEST_PLUGINS": "corpus_slice",
        "CORPUS_NOTES": str(notes),
        "PYTHONHASHSEED": "0",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), nowhere),
    }


def one_cell(library, tests, nowhere):
    return [
        *CELLS[library.code],
        f"--python-version={library.python}",
        f"--torch-index-url={nowhere}",
        *(f"--test-environment={name}={value}" for name, value in tests.items()),
    ]


def in_a_venv(library, project, packages, tests, log):
    """Run the test command on an editable install, which the machine's own compiler builds."""
    venv, settings = project.with_name("venv"), config.load(project).table
    own = (canonicalize_name(library.name), "torchship-pytest")
    pins = [f"{n}=={v}" for n, v in packages.items() if canonicalize_name(n) not in own]
    install = [find_uv_bin(), "pip", "install", "-q", f"--find-links={real_torch.FOLDER}"]
    building = ["setuptools", "wheel", "ninja", "editables", *Project(project).build_requirements]
    conda = [
        "setup-conda",
        "--compiler=none",
        "--no-activate",
        f"--python-version={library.python}",
    ]
    steps = [
        [ROOT / "scripts/run", *conda, f"--prefix={venv}-python"],
        [f"{venv}-python/bin/python", "-m", "venv", "--without-pip", venv],
        [*install, "--no-deps", *pins],
        ["bash", "-ec", settings.get("pre-script", "")],
        [*install, "--no-deps", "-e", "."],
    ]
    if library.code != "pure":
        steps[-1:] = [[*install, *building], [*steps[-1], "--no-build-isolation"]]
    env = {**os.environ, "PATH": f"{venv}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(venv)}
    del env["PYTHONPATH"]
    # A build that finds an nvcc asks for them.
    env["TORCH_CUDA_ARCH_LIST"] = CUDA_ARCHITECTURE
    command = settings["test-command"].replace("{project}", shlex.quote(str(project)))
    with log.open("w") as output:
        run = partial(subprocess.call, cwd=project, stdout=output, stderr=output)
        if not any(run(step, env=env) for step in steps):
            run(["bash", "-ec", command], env={**env, **tests})


def compared(ours, plain):
    """A line on the two runs' tests, which starts with DIFFERENT unless they agree."""
    if lone := sorted({*ours["collected"]} ^ {*plain["collected"]}):
        return f"DIFFERENT: {len(lone)} IDs are on one side only, such as {lone[0]}"
    for name in sorted({*ours["outcomes"], *plain["outcomes"]}):
        if (here := ours["outcomes"].get(name)) != (there := plain["outcomes"].get(name)):
            return f"DIFFERENT: {name} {here}, and in the venv {there}"
    counts = ", ".join(f"{n} {each}" for each, n in Counter(ours["outcomes"].values()).items())
    return f"the same {len(ours['collected'])} IDs, and {counts}"


def beside_a_venv(library, project, tests, logs):
    notes = Path(tests["CORPUS_NOTES"])
    if not notes.exists():
        return "none"
    ours = json.loads(notes.read_text())
    notes.unlink()
    in_a_venv(library, project, ours["packages"], tests, logs / f"{library.name}.venv.log")
    if not notes.exists():
        return "DIFFERENT: they did not run in the venv"
    return compared(ours, json.loads(notes.read_text()))


def torchship(project, log, *arguments):
    """None if it passed, and otherwise its last error and the fix that goes with it."""
    env = {**os.environ, "PIP_FIND_LINKS": str(real_torch.FOLDER), "COLUMNS": "200"}
    # A requirement or a submodule may name a git host.
    env["GIT_ALLOW_PROTOCOL"] = "file"
    with log.open("w") as output:
        argv = [ROOT / "scripts/run", *arguments]
        code = subprocess.call(argv, cwd=project, env=env, stdout=output, stderr=output)
    if not code:
        return None
    *earlier, last = re.split(r"(?m)^error: ", log.read_text(errors="replace"))
    fix = re.search(r"(?m)^\s*fix: (.*(\n {5}.*)*)", last) if earlier else None
    message = last.partition("\n")[0] if earlier else f"Exit code {code}, with no error."
    return {"message": message, "fix": " ".join(fix[1].split()) if fix else ""}


def add_settings(project, settings):
    """Lists are added to those that init wrote."""
    found = config.load(project)
    merged = {
        key: [*found.table.get(key, ()), *value] if isinstance(value, list) else value
        for key, value in settings.items()
    }
    found.path.write_text(config_file.with_settings(found.path.read_text(), found.path, merged))


def add_to_setup_cfg(project, options):
    setup = configparser.ConfigParser(interpolation=None)
    setup.read(project / "setup.cfg")
    setup["options"].update(options)
    with (project / "setup.cfg").open("w") as file:
        setup.write(file)


def add_to_project(project, lists):
    path = project / "pyproject.toml"
    document = tomlkit.parse(path.read_text())
    for key, values in lists.items():
        document["project"][key].extend(values)
    path.write_text(tomlkit.dumps(document))


FIXES = {"settings": add_settings, "setup.cfg": add_to_setup_cfg, "project": add_to_project}


def attempt(library, project, logs, cell):
    def run(name, *arguments):
        return torchship(project, logs / f"{library.name}.{name}.log", *arguments)

    if failure := run("init", "init"):
        return {"needed": "FAILED in init", **failure}
    if cell is None:
        return {"needed": "not built"}
    if "test-command" not in config.load(project).table and any(project.rglob("test_*.py")):
        add_settings(project, {"test-command": "pytest"})
    if not (failure := run("wheels", "wheels", *cell)):
        return {"needed": "nothing"}
    if not library.fix:
        return {"needed": "FAILED, and corpus.toml has no fix for it", **failure}
    if not all(key in failure["fix"] for key in library.fix):
        return {"needed": "FAILED, and its fix line asks for other settings", **failure}
    FIXES[library.fix_in](project, library.fix)
    setting = "; ".join(tomlkit.dumps(library.fix).splitlines())
    if second := run("fixed", "wheels", *cell):
        return {"needed": f"FAILED, also with {setting}", **second}
    return {"needed": setting, **failure}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def result_of(library, options):
    """Each runs in a process of its own, so that the CPU time is that of one library."""
    kept = options.folder / f"{library.name}.json"
    if kept.exists() and not (options.again or options.init_only):
        result = json.loads(kept.read_text())
        if result["library"] == asdict(library):
            return result
    started = cpu_seconds()
    archive = sources.fetch(library.name, library.version, options.folder)
    server = servers.Server(lambda _: servers.Reply(404))
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        project = sources.unpack(archive, Path(scratch))
        (plugins := project.with_name("plugins")).mkdir()
        tests = variables_of_tests(plugins, plugins / "notes.json", server.url) | library.variables
        cell = None if options.init_only else one_cell(library, tests, server.url)
        result = attempt(library, project, options.folder, cell)
        result["tests"] = beside_a_venv(library, project, tests, options.folder)
    server.stop()
    result |= {"library": asdict(library), "seconds": cpu_seconds() - started}
    if not options.init_only:
        files.write_text(kept, json.dumps(result))
    return result


def arguments(known):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="libraries, or pure, compiled or cuda")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "corpus"))
    parser.add_argument("--jobs", type=int, default=1, help="how many to run at once")
    parser.add_argument("--again", action="store_true", help="ignore the results that are kept")
    parser.add_argument("--init-only", action="store_true", help="build nothing")
    options = parser.parse_args()
    if unknown := set(options.names) - {*known, *CELLS}:
        parser.error(f"corpus.toml has no {', '.join(sorted(unknown))}")
    options.folder = options.folder.absolute()
    return options


def main():
    known = libraries()
    options = arguments(known)
    chosen = [e for e in known.values() if {e.name, e.code} & set(options.names or known)]
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"{BOUNDS}\nThe logs are in {options.folder}.\n", flush=True)
    results = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for library, result in zip(
            chosen, pool.map(result_of, chosen, [options] * len(chosen)), strict=True
        ):
            results.append(result)
            title = f"{library.name} {library.version}"
            print(f"{title:<32}{library.backend:<19}{library.code:<9}", end="")
            print(f"{result['seconds']:4.0f} s  {result['needed']}", flush=True)
            if result["tests"] != "none":
                print(f"    tests: {result['tests']}. {library.differs}".rstrip())
            if "message" in result:
                print(f"    error: {result['message']}\n    fix: {result['fix'] or 'NONE'}")
    plain = sum(each["needed"] == "nothing" for each in results)
    failed = sum(each["needed"].startswith("FAILED") for each in results)
    different = sum(
        each["tests"].startswith("DIFFERENT") and not each["library"]["differs"] for each in results
    )
    minutes = sum(each["seconds"] for each in results) / 60
    print(f"\nOf {len(results)}, {plain} needed nothing and {failed} failed.", end=" ")
    print(f"The tests of {different} differ from a venv's for no known reason.", end=" ")
    print(f"That took {minutes:.0f} minutes of CPU.")
    if options.init_only or len(chosen) < len(known):
        print("The target is judged only when every library is built.")
        return int(failed + different > 0)
    missed = plain < TARGET or failed > 0
    verdict = "MISSED" if missed else "met"
    print(f"The target of {TARGET}, with a fix that works for the rest, is {verdict}.")
    return int(missed or different > 0)


if __name__ == "__main__":
    sys.exit(main())
