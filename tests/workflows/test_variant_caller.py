"""workflows/variant-wheels.yml, and through it the two workflows with test-infra's inputs."""

import json
import subprocess
import sys

import pytest

from support import ROOT
from support.wheels import make_wheel
from torchship.compat.test_infra.job import PACKAGES

CALLER = ".github/workflows/variant-wheels.yml"
FILES = {
    ".github/scripts/filter.py": """
import json, os
rows = json.loads(os.environ["MAT"])["include"]
wanted = [r for r in rows if (r["python_version"], r["desired_cuda"]) == ("3.11", "cpu")]
print(json.dumps({"include": wanted}))
""",
    ".github/scripts/install_dependencies.sh": """
ls dist/*.whl || exit
folder=$([ "$CHANNEL" = release ] || echo "$CHANNEL/")$CU_VERSION
${CONDA_RUN} pip install companion --index-url "$TORCHSHIP_TORCH_INDEX_URL/$folder"
""",
    "smoke.py": "import axpy, companion, os\nprint('companion from', companion.__version__)\n",
}
needs_conda = pytest.mark.ci(conda=[f"--packages conda,{','.join(PACKAGES)}"])


@pytest.fixture
def library(ci, tmp_path):
    for number, channel in enumerate(("nightly", "test", "release"), 1):
        ci.index.add(make_wheel(tmp_path, "companion", str(number)), channel)
    for channel in ("nightly", "test", "release"):
        variants = ("cpu", "cu126", "cu130", "rocm7.2")
        ci.index.list_torch(("3.11", "3.12"), channel=channel, variants=variants)
    made = ci.repository(ROOT / "examples/axpy", callers=["variant-wheels.yml"], files=FILES)
    made.substitute(CALLER, "my_library", "axpy\n      smoke-test-script: smoke.py")
    return made


@pytest.mark.slow
def test_each_event_plans_the_right_cells(ci, library):
    ci.plan_only("build_wheels_linux.yml")
    library.substitute(CALLER, 'ref: ""', 'ref: ""\n      test-infra-ref: main')

    for event, ref, count, channel, version, publish in (
        ("pull_request", None, 3, "nightly", "0.1.0.dev", "false"),
        ("workflow_dispatch", None, 6, "nightly", "0.1.0.dev", "false"),
        ("push", "refs/heads/nightly", 6, "nightly", "0.1.0.dev", "true"),
        ("push", "refs/heads/release/0.1", 6, "test", "0.1.0", "false"),
        ("push", "refs/tags/v0.1.0", 6, "release", "0.1.0", "true"),
    ):
        run = ci.run(library, event, ref=ref, succeeds=False)

        rows = json.loads(run.outputs("generate")["matrix"])["include"]
        assert len(rows) == count
        assert {row["desired_cuda"] for row in rows} == {"cpu", "cu126", "cu130"}
        plan = run.outputs("plan")
        (row,) = json.loads(plan["matrix"])["include"]
        assert row["artifact_name"] == "acme_library__3.11_cpu_x86_64"
        assert (row["channel"], plan["publish"]) == (channel, publish), ref
        assert row["package_version"].startswith(version)
        assert "The input test-infra-ref has no effect" in run.log
        assert "publish" not in run.jobs


def test_an_empty_matrix_names_its_likely_cause(ci, library):
    workflow = """
on: push
jobs:
  build:
    uses: torchship/actions/.github/workflows/build_wheels_linux.yml@v1
    with: {build-matrix: ""}
    secrets: {PYPI_API_TOKEN: "${{ secrets.TOKEN }}"}
"""
    library.commit({CALLER: workflow})
    run = ci.run(library, secrets={"TOKEN": "a-token"}, succeeds=False)
    assert run.jobs == {"plan": ["failure"], "gate": ["failure"]}
    assert "keep secrets out of the jobs" in run.log
    assert "NO RESULT" not in run.summary("gate")
    assert "##[warning]The secrets have no effect" in run.log


slow = pytest.mark.slow


@needs_conda
@pytest.mark.parametrize(
    ("event", "ref", "version", "companion", "folder"),
    [
        pytest.param(
            "push", "refs/tags/v0.1.0-rc2", "0.1.0rc2+", 2, "test/cpu", id="candidate", marks=slow
        ),
        pytest.param("push", "refs/tags/v0.1.0", "0.1.0+", 3, "cpu", id="release", marks=slow),
        pytest.param(
            "push", "refs/heads/nightly", "0.1.0.dev", 1, "nightly/cpu", id="nightly", marks=slow
        ),
        pytest.param("pull_request", None, "0.1.0.dev", 1, "", id="pull_request", marks=slow),
        pytest.param("merge_group", None, "0.1.0.dev", 1, "", id="merge_group", marks=slow),
        pytest.param("workflow_dispatch", None, "0.1.0.dev", 1, "", id="dispatch", marks=slow),
    ],
)
def test_one_cell_from_checkout_to_the_index(
    ci, library, bucket, serve, tmp_path, event, ref, version, companion, folder
):
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    role = {f"STAND_IN_{name}": bucket.env[name] for name in keys}

    run = ci.run(
        library,
        event,
        ref=ref,
        variables={"WHEEL_INDEX": f"{bucket.address}/whl", "WHEEL_INDEX_ROLE": "uploader"},
        env={**role, "AWS_ENDPOINT_URL": bucket.server.url},
    )

    jobs = [
        "generate",
        "filter-matrix",
        "plan",
        "build",
        "gate",
        *["decide", "publish"] * bool(folder),
    ]
    assert run.jobs == {job: ["success"] for job in jobs}
    (wheel,) = run.artifacts["acme_library__3.11_cpu_x86_64"].iterdir()
    assert wheel.name.startswith(f"axpy-{version}") and "+cpu-cp311" in wheel.name
    assert f"companion from {companion}" in run.log
    assert bool(run.calls("actions/cache/restore")) != str(ref).startswith("refs/tags/")
    if not folder:
        assert bucket.keys() == []
        return
    install = [sys.executable, "-m", "pip", "--isolated", "install", "--no-deps", "--pre"]
    install.append("--python-version=3.11")
    install += ["--no-cache-dir", "--index-url", f"{serve(bucket.website).url}/whl/{folder}"]
    subprocess.run([*install, "--target", tmp_path / "site", "axpy"], check=True)
    assert list(tmp_path.glob("site/axpy/_C*.so"))


@pytest.mark.parametrize(
    ("system", "tag", "inputs", "artifact", "runner"),
    [
        ("macos-arm64", "macosx_14_0_arm64", "runner-type: studio", "cpu_", "studio"),
        ("windows", "win_amd64", "env-script: vc.bat", "cpu_x64", "windows-2022"),
    ],
)
@pytest.mark.slow
def test_the_workflows_of_the_other_systems(ci, tmp_path, system, tag, inputs, artifact, runner):
    workflow = f"""
on: push
jobs:
  generate:
    uses: torchship/actions/.github/workflows/generate_binary_build_matrix.yml@v1
    with: {{os: {system}, with-cuda: disable, channel: release}}
  wheels:
    needs: generate
    uses: torchship/actions/.github/workflows/build_wheels_{system.partition("-")[0]}.yml@v1
    with:
      ref: ""
      build-matrix: ${{{{ needs.generate.outputs.matrix }}}}
      {inputs}
"""
    version = "2.13.0+cpu" if system == "windows" else "2.13.0"
    ci.index.add(make_wheel(tmp_path, "torch", version, tag=f"cp311-cp311-{tag}"), "release")
    ci.plan_only("build_wheels_linux.yml")
    library = ci.repository(ROOT / "examples/axpy", files={".github/workflows/a.yml": workflow})

    plan = ci.run(library, succeeds=False).outputs("plan")

    (row,) = json.loads(plan["matrix"])["include"]
    assert row["artifact_name"] == f"__3.11_{artifact}"
    assert (row["validation_runner"], row["torch_version"]) == (runner, version)
