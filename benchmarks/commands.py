"""Times every command, by the command line and by its action, on a usual input and ten times it.

`scripts/dev python benchmarks/commands.py [COMMAND...]`. torch is a stub and projects are tiny, so
the times are torchship's own. The exit code is 1 if a command has no case or misses the target.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from command_cases import CASES, SIZED_ELSEWHERE, Inputs
from maintenance import ROOT
from measuring import measure
from support import DEV_DIR, cli
from torchship.cli import registry
from torchship.core.options import declared

# Ten times the input may take ten times the CPU. The fixed cost leaves room for noise.
TARGET_GROWTH = 10


def by_command_line(command, given, folder, env):
    positional = {each.name for each in declared(command.options) if each.traits.positional}
    flags = [f"--{name}={value}" for name, value in given.items() if name not in positional]
    words = [value for name, value in given.items() if name in positional]
    return measure(ROOT / "scripts/run", command.name, *flags, *words, cwd=folder, env=env)


def by_action(command, given, folder, env):
    """Runs the action's one step as the runner would."""
    action = ROOT / "actions" / command.name
    (step,) = yaml.safe_load((action / "action.yml").read_text())["runs"]["steps"]

    def filled(text):
        def value(found):
            text = str(given.get(found[2], ""))
            return json.dumps(text) if found[1] else text

        return re.sub(r"\$\{\{ (toJSON\()?inputs\.([\w-]+)[^}]*\}\}", value, text)

    runner = Path(tempfile.mkdtemp(dir=folder.parent))
    (runner / "step.sh").write_text(filled(step["run"]))
    env = cli.Actions(runner).env(GITHUB_ACTION_PATH=action) | env
    env |= {name: filled(value) for name, value in step["env"].items()}
    return measure("sh", "-e", runner / "step.sh", cwd=folder, env=env)


def timed(command, way, times, root):
    """One run on new inputs, or None if there is no such run."""
    if (way is by_action and not command.has_action) or (
        times > 1 and command.name in SIZED_ELSEWHERE
    ):
        return None
    with Inputs(Path(tempfile.mkdtemp(dir=root)), times) as inputs:
        given = CASES[command.name](inputs)
        return way(command, given, inputs.folder, os.environ | inputs.env)


def main():
    commands = registry.commands()
    if odd := commands.keys() ^ CASES.keys():
        sys.exit(f"command_cases.py and torchship differ in {', '.join(sorted(odd))}.")
    for name in list(os.environ):
        if re.match("CI$|GITHUB_|RUNNER_|ACTIONS_|AWS_|CONDA_|TORCHSHIP_", name):
            del os.environ[name]
    os.environ.update(TORCHSHIP_CACHE_DIR=str(DEV_DIR / "cache"), TORCHSHIP_CACHE_LIMIT="0")
    print("Seconds of wall time / of CPU")
    titles = ("command line", "ten times", "action", "ten times")
    print(" " * 18, *(f"{title:>14}" for title in titles))
    missed = []
    for name in sys.argv[1:] or commands:
        with tempfile.TemporaryDirectory() as root:
            # The first run fills the caches.
            runs = [(way, times) for way in (by_command_line, by_action) for times in (1, 10)]
            _, *samples = (timed(commands[name], *run, root) for run in (runs[0], *runs))
        cells = (f"{s.seconds:.2f} / {s.cpu_seconds:.2f}" if s else "-" for s in samples)
        print(f"{name:18}", *(f"{cell:>14}" for cell in cells), flush=True)
        pairs = (samples[:2], samples[2:])
        if any(ten and ten.cpu_seconds > TARGET_GROWTH * one.cpu_seconds for one, ten in pairs):
            missed.append(name)
    verdict = f"MISSED by {', '.join(missed)}" if missed else "met"
    print(f"The target of at most {TARGET_GROWTH} times the CPU is {verdict}.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
