"""Redeploys a large site with one changed page, on a branch with and without other versions.

`scripts/dev python benchmarks/docs_deploy.py`. The remote is git's own HTTP backend on loopback,
so its work is in the times too. The exit code is 1 if a target is missed.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import cli
from support.git_host import BareRepository, GitHttpServer, write_site

ALLOWED_RATIO = 2
WORDS = [f"word{number}" for number in range(2000)]


def page_path(number):
    return f"section{number // 100}/page{number}.html" if number else "index.html"


def page(seed, words):
    text = " ".join(random.Random(seed).choices(WORDS, k=words))
    return f"<!doctype html><html><head><title>{seed}</title></head><body>{text}</body></html>"


@dataclass
class Branch:
    name: str
    remote: BareRepository
    host: GitHttpServer
    seconds: list = field(default_factory=list)
    files_sent: int = 0

    def deploy(self, site):
        self.host.sent = self.host.received = 0
        started = time.perf_counter()
        cli.run(
            *("deploy-docs", "--folder", site, "--version", "main"),
            *("--repository", f"{self.host.url}/{self.remote.path.name}"),
            cwd=site.parent,
            env={"TORCHSHIP_GIT_TOKEN": "benchmark", "GITHUB_ACTIONS": None},
        )
        return time.perf_counter() - started

    def redeploy(self, site):
        packs = self.remote.path / "objects/pack"
        before = set(packs.glob("*.idx"))
        self.seconds.append(self.deploy(site))
        (pack,) = set(packs.glob("*.idx")) - before
        rows = [row.split() for row in self.remote.git("verify-pack", "-v", pack).splitlines()]
        # To complete a thin pack, the server adds the old objects that its deltas are against.
        bases = {row[6] for row in rows if len(row) == 7}
        sent = sum(row[1] == "blob" and row[0] not in bases for row in rows)
        self.files_sent = max(self.files_sent, sent)


def make_branch(folder, versions, pages):
    remote = BareRepository(folder / f"with-{versions}.git")
    # Keeps each push as the pack that it arrived in.
    remote.git("config", "receive.unpackLimit", "1")
    for version in range(versions):
        remote.commit(
            {f"v1.{version}/{page_path(n)}": page(f"{version} {n}", 20) for n in range(pages)}
        )
    host = GitHttpServer(folder, {"benchmark": "write"})
    return Branch(f"{versions} other versions", remote, host)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--versions", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        site = folder / "site"
        write_site(site, {page_path(n): page(n, 1000) for n in range(options.pages)})
        branches = [make_branch(folder, count, options.pages) for count in (0, options.versions)]
        first = [branch.deploy(site) for branch in branches]
        for run in range(options.runs):
            write_site(site, {page_path(options.pages // 2): page(f"change {run}", 1000)})
            for branch in branches:
                branch.redeploy(site)
        for branch in branches:
            branch.host.stop()

    medians = [statistics.median(branch.seconds) for branch in branches]
    print(f"{options.pages:,} pages, median of {options.runs} redeploys\n")
    print("| Branch | First deploy | Redeploy | Files sent | Uploaded | Downloaded |")
    print("|---|---|---|---|---|---|")
    for branch, initial, median in zip(branches, first, medians, strict=True):
        traffic = f"{branch.host.received / 1000:.1f} kB | {branch.host.sent / 1000:,.0f} kB"
        times = f"{initial:.1f} s | {median:.2f} s"
        print(f"| {branch.name} | {times} | {branch.files_sent} | {traffic} |")
    ratio = medians[1] / medians[0]
    met = ratio <= ALLOWED_RATIO and all(branch.files_sent == 1 for branch in branches)
    print(f"\nRatio {ratio:.2f}. Targets: one file sent, ratio at most {ALLOWED_RATIO}: ", end="")
    print("met" if met else "MISSED")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
