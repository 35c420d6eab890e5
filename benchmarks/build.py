"""Builds a real library with torchship and with two rivals in turn, and prints the ratios.

    scripts/dev python benchmarks/build.py [--only environment gcc clang] [--repeats 3]

It needs micromamba on PATH, the torch wheel that scripts/test fetches, and an idle machine.
The exit code is 1 if a target is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from contestants import Runner, Torchship, Tuned, Usual
from maintenance import sources
from measuring import Sample, measure, median
from support import DEV_DIR, projects, real_torch
from torchship.environment import spec
from torchship.model.cell import Platform
from torchship.provision import conda_packages

AHEAD, LEVEL = 1.0, 0.95
# What is appended to the largest file that matches, and the targets against the two rivals.
CHANGES = {
    "nothing changed": ("", "", 25, AHEAD),
    "one C++ file changed": ("*.cpp", "\nint changed_{}() {{ return 1; }}\n", 6, LEVEL),
    "only Python changed": ("__init__.py", "\nchanged_{} = 1\n", 25, AHEAD),
}


@dataclass
class Row:
    title: str
    usual: Sample
    tuned: Sample
    ours: Sample
    targets: tuple[float, float]

    def verdicts(self):
        ratios = [each.seconds / self.ours.seconds for each in (self.usual, self.tuned)]
        return [
            (ratio, goal, ratio >= goal) for ratio, goal in zip(ratios, self.targets, strict=True)
        ]

    def __str__(self):
        samples = (self.usual, self.tuned, self.ours)
        cells = [f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in samples]
        cells += [
            f"{ratio:.2f}x ({goal:g}x {'met' if met else 'MISSED'})"
            for ratio, goal, met in self.verdicts()
        ]
        return f"| {' | '.join([self.title, *cells])} |"


class Race:
    def __init__(self, folder, archive, module, repeats, long_repeats):
        self.folder, self.repeats, self.long_repeats = folder, repeats, long_repeats
        self.project = projects.committed(sources.unpack(archive, folder / "source"))
        conda = conda_packages.ensure(
            spec.Spec(platform=Platform.host(), python=None, packages=("conda",)),
            DEV_DIR / "envs/conda",
        )
        micromamba = shutil.which("micromamba") or sys.exit("Put micromamba on PATH.")
        self.usual, self.cached = (
            Usual(conda.prefix / "bin/conda"),
            (Tuned(micromamba, "-c", f"import {module}"), Torchship("--build-requirements=numpy")),
        )

    def runner(self, contestant, compiler, *, keep_cache, change="nothing changed"):
        runner = Runner(self.folder / contestant.name.split()[0], real_torch.find(), compiler)
        shutil.rmtree(runner.folder / "job" if keep_cache else runner.folder, ignore_errors=True)
        shutil.copytree(self.project, runner.checkout)
        runner.cache.mkdir(exist_ok=True)
        glob, text, *_ = CHANGES[change]
        if glob:
            path = max(runner.checkout.rglob(glob), key=lambda each: each.stat().st_size)
            path.write_text(path.read_text() + text.format(uuid.uuid4().hex))
            projects.git(runner.checkout, "commit", "--all", "--message=Change")
        os.sync()
        print(f"  {contestant.name}, {compiler}, {change}", file=sys.stderr, flush=True)
        return runner

    def in_turn(self, contestants, run, repeats):
        rounds = [[run(each) for each in contestants] for _ in range(repeats)]
        return [median(samples) for samples in zip(*rounds, strict=True)]

    def environment(self):
        def make(keep_cache):
            return lambda each: each.environment(self.runner(each, "gcc", keep_cache=keep_cache))

        usual, *cold = self.in_turn([self.usual, *self.cached], make(False), self.repeats)
        yield Row("Environment and torch, empty caches", usual, *cold, (6, AHEAD))
        warm = self.in_turn(self.cached, make(True), self.repeats)
        yield Row("Environment and torch, full caches", usual, *warm, (20, 2))

    def first_compile(self, compiler):
        """The usual recipe's whole cell, and each contestant's compile."""
        usual_cells = []

        def run(contestant):
            whole, compiled = contestant.cell(self.runner(contestant, compiler, keep_cache=False))
            usual_cells.extend([whole] * (contestant is self.usual))
            return compiled

        compiles = self.in_turn([self.usual, *self.cached], run, self.long_repeats)
        return median(usual_cells), compiles

    def clang(self):
        yield Row("First compile, clang", *self.first_compile("clang")[1], (3, 2))

    def gcc(self):
        usual, compiles = self.first_compile("gcc")
        yield Row("First compile, gcc", *compiles, (1.7, AHEAD))
        for each in self.cached:
            self.save(each, self.runner(each, "gcc", keep_cache=True), self.archive(each))
        for place, run in (
            ("New runner", self.on_new_runner),
            ("Same runner", self.on_same_runner),
        ):
            for change, (glob, _, *targets) in CHANGES.items():
                repeats = self.long_repeats if glob == "*.cpp" else self.repeats
                samples = self.in_turn(self.cached, lambda e, r=run, c=change: r(e, c), repeats)
                yield Row(f"{place}, {change}", usual, *samples, targets)

    def archive(self, contestant):
        return self.folder / f"{contestant.name}.tar"

    def save(self, contestant, runner, archive):
        return measure("tar", "-cf", archive, "-C", runner.cache, *contestant.carried)

    def on_new_runner(self, contestant, change):
        """Only the small caches are restored and saved. Everything else is downloaded."""
        runner = self.runner(contestant, "gcc", keep_cache=False, change=change)
        restored = measure("tar", "-xf", self.archive(contestant), "-C", runner.cache)
        whole, _ = contestant.cell(runner)
        return restored + whole + self.save(contestant, runner, runner.folder / "saved.tar")

    def on_same_runner(self, contestant, change):
        return contestant.cell(self.runner(contestant, "gcc", keep_cache=True, change=change))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = ("environment", "gcc", "clang")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--project", default="torch-scatter==2.1.2", help="a release on PyPI")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--long-repeats", type=int, default=1, help="for rows that compile")
    arguments = parser.parse_args()
    archive = sources.fetch(*arguments.project.split("=="), DEV_DIR / "sources")
    module = arguments.project.partition("==")[0].replace("-", "_")
    print("| Work | Usual recipe | Hand-tuned | torchship | Against usual | Against hand-tuned |")
    print("|---|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        race = Race(Path(folder), archive, module, arguments.repeats, arguments.long_repeats)
        for part in arguments.only:
            for row in getattr(race, part)():
                print(row, flush=True)
                missed |= not all(met for *_, met in row.verdicts())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
