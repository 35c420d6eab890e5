"""Files that version 1 wrote are still read, whole. data/README.md says how each was made."""

import html
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import forked, projects, servers
from support.github_api import GitHubApi
from support.torch_index import TorchIndex, make_torch
from support.wheels import make_wheel
from torchship.branch.state import FileList
from torchship.ci import records as job_records
from torchship.core.stored import dump
from torchship.environment import lock as locks
from torchship.model.row import Row
from torchship.regression import issue

DATA = Path(__file__).with_name("data")
SECOND = DATA / "483c5bc"
each_release = pytest.mark.parametrize("data", [DATA, SECOND], ids=["fc549c0", "483c5bc"])
PROJECT = """\
[project]
name = "demo"
version = "1.2.0"
dependencies = ["torch"]

[build-system]
requires = []
"""


def stored(name, index_url=None):
    """The port of the index that a file names is anyone's by now, so a test puts in its own."""
    text = (DATA / name).read_text()
    address = index_url or servers.unreachable_url()
    return re.sub(r"http://127\.0\.0\.1:\d+", address, text)


def narrowed(found, old):
    """`found` without the keys that `old` lacks, since a later release may add some."""
    if isinstance(found, dict) and isinstance(old, dict):
        return {key: narrowed(found[key], old[key]) for key in old if key in found}
    if isinstance(found, list) and isinstance(old, list) and len(found) == len(old):
        return list(map(narrowed, found, old))
    return found


def assert_holds(found, old):
    assert narrowed(found, old) == old


def content(path):
    """A stored JSON file but for its format number, which a writer may raise."""
    return {key: value for key, value in json.loads(path.read_text()).items() if key != "format"}


@pytest.fixture
def row(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    return json.loads(stored("row.json"))


def test_wheels_takes_a_row(torchship, row):
    assert "format" not in row
    outputs = torchship("wheels", "--json", "--dry-run", "--cell", json.dumps(row)).json
    assert_holds(outputs["cells"], [row])


@pytest.mark.parametrize(
    "command",
    [("filter-matrix", "--include=variant:cu*", "--matrix"), ("generate-matrix", "--complete")],
    ids=lambda command: command[0],
)
def test_a_row_passes_through_with_its_tests(torchship, row, command):
    outputs = torchship(*command, json.dumps({"include": [row]}), "--json").json
    assert_holds(outputs["matrix"]["include"], [row])
    assert_holds(outputs["test-matrix"]["include"], json.loads(stored("test-rows.json")))


def gate(torchship, row, records, **options):
    arguments = ["--needs=build=success", "--expected", row["artifact_name"], "--records", records]
    return torchship("gate", "--json", *arguments, **options)


def test_record_cell_takes_a_row_and_its_record_joins_old_ones(torchship, row, tmp_path):
    records = shutil.copytree(DATA / "records", tmp_path / "records")
    test = json.loads(stored("test-rows.json"))[1]
    for stage, cell in (("build", row), ("test", test)):
        arguments = ["--cell", json.dumps(cell), f"--stage={stage}", "--status=failure"]
        outputs = torchship("record-cell", "--json", *arguments, "--output-dir", records / "new")
        assert outputs.json["artifact"].startswith(f"record-{row['artifact_name']}-{stage}-")
    failure = gate(torchship, row, records, expect=1).stderr
    assert f"build of {row['name']}: failure" in failure
    assert f"test of {test['name']}: failure" in failure


def test_the_gate_reads_records(torchship, row, actions):
    outputs = gate(torchship, row, DATA / "records", env=actions.env()).json
    wheel = "demo_cu130-1.2.0+cu130.torch2.13-cp311-abi3-manylinux_2_28_x86_64.whl"
    assert outputs["wheels"] == [wheel]
    lines = html.unescape(actions.summary).splitlines()
    for facts in (
        (row["name"], "passed (from the cache)", "passed (on 3.11)", wheel, "1.1 kB"),
        ("py3.12-torch2.13.0-cu130-clang-x86_64", "passed (on 3.12)"),
    ):
        assert any(all(fact in line for fact in facts) for line in lines), lines


def test_rows_of_format_1_pass_through_with_their_shards(torchship):
    rows = json.loads(stored("483c5bc/rows.json"))
    matrix = json.dumps({"include": rows})
    outputs = torchship("filter-matrix", "--json", "--include=variant:cpu", "--matrix", matrix).json
    assert_holds(outputs["matrix"]["include"], rows)
    assert_holds(outputs["test-matrix"]["include"], json.loads(stored("483c5bc/test-rows.json")))


def test_rows_of_format_1_lose_no_field():
    # These follow from the others, and are written only for test-infra's scripts.
    derived = {"desired_cuda", "gpu_arch_type", "gpu_arch_version", "package_type", "build_name"}
    derived |= {"installation", "stable_version", "upload_to_base_bucket", "format"}
    for row in json.loads(stored("483c5bc/rows.json")):
        own = {key: value for key, value in row.items() if key not in derived}
        assert_holds(Row.from_json(row).to_json(), own)


def test_the_gate_reads_attempts_shards_and_coverage(torchship, actions, tmp_path):
    rows = json.loads(stored("483c5bc/rows.json"))
    expected = [f"--expected={row['artifact_name']}" for row in rows]
    flags = ["--needs=build=success", "--records", SECOND / "records", "--output-dir=covered"]
    outputs = torchship("gate", "--json", *flags, *expected, env=actions.env()).json
    assert outputs["wheels"] == ["demo-1.2.0+cpu.torch2.13-cp311-abi3-manylinux_2_28_x86_64.whl"]
    lcov = (tmp_path / outputs["coverage-file"]).read_text()
    assert lcov == (SECOND / "results/coverage.lcov").read_text()
    summary = html.unescape(actions.summary)
    for fact in ("passed (from the cache)", "1/2: passed", "2/2: failed, allowed"):
        assert fact in summary


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("lock.json", locks.read),
        ("records/*.json", job_records.read),
        ("bisect/report.json", issue.read),
    ],
)
def test_a_file_loses_no_field(pattern, read):
    paths = sorted(SECOND.glob(pattern))
    assert paths
    assert_holds([dump(read(path)) for path in paths], list(map(content, paths)))


def test_the_record_in_a_bucket_loses_no_field():
    path = SECOND / "docs-bucket.json"
    assert_holds(json.loads(FileList.read(path.read_bytes(), path.name).dump()), content(path))


def test_the_issue_shows_a_report_of_bisect(actions, serve, tmp_path):
    github, path = GitHubApi(serve), SECOND / "bisect/report.json"
    forked.run("report-nightly", path, cwd=tmp_path, env={**actions.env("schedule"), **github.env})
    (made,), report = github.issues, content(path)
    assert made.title == f"Broken by torch {report['first_bad']}"
    steps = [f"{step['version']}  {step['verdict']}" for step in report["steps"]]
    for fact in (report["output"], report["cell"], *report["commits"], *report["pins"], *steps):
        assert fact in made.body


def test_a_watch_starts_where_an_old_state_says(tmp_path, serve):
    old = content(SECOND / "bisect/bisect.json")
    folder = shutil.copytree(SECOND / "bisect", tmp_path / "state")
    index = TorchIndex(tmp_path / "index")
    for version in ("2.13.0.dev20261201", old["last_good"], old["first_bad"]):
        make_torch(index.folder("cpu", "nightly"), f"{version}+cpu")
    (tmp_path / "project").mkdir()

    ran = forked.run(
        *("bisect", "--json", "--watch", "--python-version=3.11", "--retries=0"),
        *("--torch-sources=index", f"--torch-index-url={serve(index).url}"),
        *(f"--state-dir={folder}", "--command=false"),
        cwd=tmp_path / "project",
        expect=1,
    )

    # Without the state it would start at the oldest nightly.
    assert ran.json["report"]["good"] == old["last_good"]
    kept = {key: old[key] for key in ("last_good", "first_bad")}
    assert_holds(content(folder / "bisect.json"), kept)


def build_record(wheel):
    with zipfile.ZipFile(wheel) as archive:
        record = json.loads(archive.read("demo-1.2.0.dist-info/torchship.json"))
    del record["format"]
    return record


@each_release
def test_the_audit_reads_a_build_record(torchship, data):
    (wheel,) = data.glob("wheel/*.whl")
    (report,) = torchship("audit-wheel", "--json", "--strict", wheel).json["reports"]
    assert_holds(report["record"], build_record(wheel))


@each_release
def test_a_lock_replays(torchship, tmp_path, serve, data):
    index = TorchIndex(tmp_path / "index")
    shutil.copytree(DATA / "torch", index.folder("cpu"))
    url = serve(index).url
    (tmp_path / "lock.json").write_text(lock := stored(data / "lock.json", url))
    # Without the lock, these newer versions would be taken.
    index.add_torch("2.14.0+cpu")
    for version in ("1.0", "2.0"):
        make_wheel(tmp_path / "links", "tool", version)
    project = projects.write(tmp_path / "project", {"pyproject.toml": PROJECT})
    make_wheel(project / "made", "demo", "1.2.0", requires=["torch"])
    (tool,) = [*data.glob("tools/*.whl")] or ["tool"]
    (tmp_path / "requirements.txt").write_text(str(tool))

    outputs = torchship(
        *("wheels", project, "--json", "--no-test", "--lock-file=lock.json", "--prefix=env"),
        *("--python-version=3.11", "--compiler=none", "--packages=tiny", "--torch-sources=index"),
        f"--requirements-files={tmp_path / 'requirements.txt'}",
        '--build-command=cp made/*.whl "$TORCHSHIP_WHEEL_DIR"',
        env={
            "TORCHSHIP_CACHE_DIR": tmp_path / "cache",
            "TORCHSHIP_TORCH_INDEX_URL": url,
            # The channel has no repodata, so a solve would fail.
            "TORCHSHIP_CONDA_MIRROR": serve(servers.folder(DATA)).url + "/channel",
            "PIP_FIND_LINKS": tmp_path / "links",
            "PIP_NO_INDEX": "1",
        },
    ).json

    installed = {path.stem for path in tmp_path.glob("env/conda-meta/*.json")}
    assert installed == {"python-3.11.0-released_0", "pip-25.0-released_0", "tiny-1.0-released_0"}
    assert (tmp_path / "env/share/tiny").read_text() == "1.0"
    program = "import tool, torch; print(tool.__version__, torch.__version__)"
    versions = subprocess.check_output([tmp_path / "env/bin/python", "-c", program], text=True)
    assert versions.split() == ["1.0", "2.13.0+cpu"]
    record = build_record(outputs["wheels"][0])
    assert_holds(record["torch"], json.loads(lock)["torch"])
    assert record["lock"] == build_record(next(data.glob("wheel/*.whl")))["lock"]
    assert (tmp_path / "lock.json").read_text() == lock


def links(index):
    """The address and the data attributes of each link, by the page of a project or a folder."""
    return {
        page.relative_to(index): {
            frozenset(re.findall(r'(?:href|data-[\w-]+)="[^"]*"', link))
            for link in re.findall(r"<a [^>]*>", page.read_text())
        }
        for page in index.glob("*/**/index.html")
    }


@each_release
def test_an_index_grows_and_keeps_its_entries(torchship, tmp_path, data):
    old = data / "index"
    index = shutil.copytree(old, tmp_path / "index")
    added = make_wheel(tmp_path / "dist", "demo", "1.1+cpu", requires=["torch"])
    again = Path(shutil.copy(next(old.glob("c*/demo/*.whl")), tmp_path / "dist"))

    outputs = torchship("publish-index", "--json", "--to", index, "--waive=mixed-versions").json

    assert [Path(each).name for each in outputs["published"]] == [added.name]
    assert [Path(each).name for each in outputs["skipped"]] == [again.name]
    entries = {each["filename"]: each for each in content(index / "torchship-index.json")["files"]}
    before = {each["filename"]: each for each in content(old / "torchship-index.json")["files"]}
    assert entries.keys() == {*before, added.name}
    assert_holds(entries, before)
    for path in old.rglob("demo-*"):
        assert (index / path.relative_to(old)).read_bytes() == path.read_bytes()
    pages = links(index)
    for page, old_links in links(old).items():
        assert all(any(link <= each for each in pages[page]) for link in old_links), page
    assert "demo-1.1%2Bcpu" in (index / "cpu/demo/index.html").read_text()


class Site:
    """The stored docs branch, in a bare repository."""

    def __init__(self, folder, torchship, data=DATA):
        self.folder, self.torchship, self.repository = folder, torchship, folder / "site.git"
        projects.git(folder, "init", "--quiet", "--bare", self.repository)
        stream = (data / "docs-branch.fast-import").read_bytes()
        # The one preview with a last day has expired, whatever this machine's clock says.
        stream = stream.replace(b'"2026-12-26"', b'"2020-01-01"')
        importer = ["git", "fast-import", "--quiet"]
        subprocess.run(importer, cwd=self.repository, input=stream, check=True)

    def read(self, path):
        return projects.git(self.repository, "show", f"gh-pages:{path}")

    def files(self):
        listed = projects.git(self.repository, "ls-tree", "-r", "gh-pages").splitlines()
        return dict(line.split("\t")[::-1] for line in listed)

    def change(self, *arguments):
        """The outputs of deploy-docs, and the paths that it added, changed or removed."""
        before = self.files()
        projects.write(self.folder, {"html/index.html": "<html><body>new</body></html>\n"})
        ran = self.torchship("deploy-docs", "--json", "--repository", self.repository, *arguments)
        changed = {path for path, _ in before.items() ^ self.files().items()}
        return ran.json, changed - {".torchship.json"}


@pytest.fixture
def site(tmp_path, torchship):
    return Site(tmp_path, torchship)


def test_a_docs_version_is_deployed_beside_the_old_ones(site):
    state = json.loads(site.read(".torchship.json"))
    old = {each["version"]: each for each in json.loads(site.read("versions.json"))}

    outputs, changed = site.change("--folder=html", "--version=v1.2.0")

    assert outputs["url"] == "https://docs.example.org/demo/v1.2.0/"
    moved = {f"{folder}/index.html" for folder in ("v1.2.0", "stable", "latest")}
    assert changed == {*moved, "versions.json"}
    assert all("new" in site.read(path) for path in moved)
    versions = {each["version"]: each for each in json.loads(site.read("versions.json"))}
    assert list(versions) == ["main", "v1.2.0", "v1.1.0", "v1.0.0"]
    assert_holds(versions, {name: old[name] for name in ("main", "v1.0.0")})
    del state["format"]
    assert_holds(json.loads(site.read(".torchship.json")), state)


def test_a_deploy_at_the_root_spares_what_the_branch_records(site):
    assert site.change("--folder=html")[1] == {"index.html"}


def test_a_deploy_spares_the_index_that_the_branch_records(tmp_path, torchship):
    site = Site(tmp_path, torchship, SECOND)
    state = json.loads(site.read(".torchship.json"))
    del state["format"]

    assert site.change("--folder=html")[1] == {"index.html"}

    assert_holds(json.loads(site.read(".torchship.json")), state)
    into = ("--repository", site.repository, "--folder=html", "--target-folder=whl")
    assert "holds an index" in torchship("deploy-docs", *into, expect=4).stderr


def test_a_sweep_knows_the_last_day_of_each_preview(site):
    outputs, changed = site.change("--sweep")
    assert (outputs["removed"], changed) == (["pr-preview/pr-8"], {"pr-preview/pr-8/index.html"})


def test_report_tests_gives_the_old_counts_and_files(torchship, tmp_path):
    old, merged = DATA / "results", tmp_path / "merged"
    outputs = torchship("report-tests", "--json", old, "--output-dir", merged, expect=1).json
    counts = {"passed": 2, "failed": 1, "flaky": 1, "skipped": 1}
    assert_holds(outputs, {**counts, "coverage": 75.0, "torch-version": "2.13.0+cpu"})
    for name in ("results.json", "durations.json"):
        assert_holds(content(merged / name), content(old / name))
    assert (merged / "coverage.lcov").read_text() == (old / "coverage.lcov").read_text()


def test_report_tests_keeps_kinds_and_lowest_versions(torchship, tmp_path):
    old, merged = SECOND / "results", tmp_path / "merged"
    outputs = torchship("report-tests", "--json", old, "--output-dir", merged, expect=1).json
    assert_holds(outputs, {"failed": 1, "passed-imports": 1, "passed-tests": 1, "coverage": 75.0})
    assert_holds(content(merged / "results.json"), content(old / "results.json"))


def test_durations_balance_the_shards(torchship, tmp_path):
    names = content(DATA / "results/durations.json")["seconds"]
    projects.write(tmp_path, dict.fromkeys(names, ""))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    torchship(
        *("test-wheel", make_wheel(tmp_path / "dist"), "--prefix=env", "--shard=1/2"),
        f"--test-durations={DATA / 'results/durations.json'}",
        '--test-command=echo {files} > "$TORCHSHIP_PROJECT/chosen"',
        env={"PIP_NO_INDEX": "1"},
    )
    chosen = [Path(each).name for each in (tmp_path / "chosen").read_text().split()]
    # With equal durations, it would get test_broken.py and test_gpu.py.
    assert chosen == ["test_flaky.py", "test_slow.py"]


@pytest.fixture
def torches(tmp_path_factory, serve):
    """The variables for an index of two torches, two variants and two Pythons."""
    folder = tmp_path_factory.mktemp("torches")
    index = TorchIndex(folder / "index")
    for version in ("2.12.1+cpu", "2.12.1+cu130", "2.13.0+cpu", "2.13.0+cu130"):
        for python in ("cp310", "cp311"):
            index.add_torch(version, tag=f"{python}-{python}-manylinux_2_28_x86_64")
    return {"TORCHSHIP_TORCH_INDEX_URL": serve(index).url, "TORCHSHIP_CACHE_DIR": folder / "cache"}


def test_the_config_that_init_wrote_is_read(torchship, tmp_path, torches):
    shutil.copy(DATA / "config/init.toml", tmp_path / "pyproject.toml")
    arguments = ["--json", "--dry-run", "--torch-sources=index", "--python-version=3.11"]
    ran = torchship("wheels", *arguments, env=torches)
    assert [row["claim"] for row in ran.json["cells"]] == [["pure"]]
    assert "pytest {project}/tests" in ran.stderr


def test_a_config_with_tables_and_overrides_is_read(torchship, tmp_path, torches):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    shutil.copy(DATA / "config/torchship.toml", tmp_path)
    rows = torchship("generate-matrix", "--json", env=torches).json["matrix"]["include"]
    cpu = {"distribution_name": "demo-cpu", "validation_runner": "big", "timeout": 30}
    cuda = {"distribution_name": "demo-cu130", "timeout": 240, "environment": {"USE_FLASH": "1"}}
    expected = {
        "py3.10-torch2.12.1-cpu-clang-x86_64": {**cpu, "package_version": "1.2.0+cpu.torch2.12"},
        "py3.10-torch2.13.0-cpu-clang-x86_64": {**cpu, "package_version": "1.2.0+cpu.torch2.13"},
        "py3.10-torch2.13.0-cu130-clang-x86_64": {**cuda, "tests": [{"validation_runner": "gpu"}]},
    }
    assert len(rows) == len(expected)
    assert_holds({row["name"]: row for row in rows}, expected)
    shards = torchship("plan-tests", "--json").json["matrix"]["include"]
    assert_holds(shards, [{"shard": "unit"}, {"shard": "kernels", "runner": ["gpu"]}])
