"""workflows/torch-head.yml, with a small repository in place of torch's source."""

import json
import shutil

import pytest

from support.git_host import BareRepository, GitHttpServer
from support.torch_source import TorchSource, needs_blas

KEY = "key-of-the-build-cache"
# As Google gives it out. The runner masks each of its lines, the braces too.
KEY_FILE = json.dumps({"type": "service_account", "private_key": KEY}, indent=2)
LIBRARY = {
    "pyproject.toml": """
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"
[project]
name = "xla"
version = "1.0"
dependencies = ["torch"]
optional-dependencies = { tpu = ["iniconfig"] }
[tool.setuptools]
packages = ["xla"]
[tool.torchship]
build-requirements = ["setuptools>=77"]
docs-command = "docs/build.sh"
[tool.torchship.build-pytorch]
required-space = 1
""",
    "xla/__init__.py": "import torch\n\ndef answer():\n    return torch.answer()\n",
    "scripts/build_wheel.sh": """
test "$(stat -c %a "$GOOGLE_APPLICATION_CREDENTIALS")" = 600
python setup.py --quiet bdist_wheel
echo "int puts(const char *); int main() { return puts(\\"cpp built at $TORCH_COMMIT\\") < 0; }" |
    "$CC" -x c - -o build/test_ops
""",
    "setup.py": "from setuptools import setup\nsetup()\n",
    "plugins/cuda/setup.py": "from setuptools import setup\n"
    "setup(name='xla-cuda', version='1.0', py_modules=['xla_cuda'])\n",
    "plugins/cuda/xla_cuda.py": "",
    "test/run_tests.sh": """
if [ -n "$RUN_CPP_TESTS" ]; then exec "$TORCHSHIP_TEST_ARTIFACTS/build/test_ops"; fi
if [ "$PJRT_DEVICE" = CUDA ]; then python -c 'import xla_cuda'; fi
python test/check.py
""",
    "test/check.py": """
import os, torch, xla
where = os.environ.get("PJRT_DEVICE") or [name for name in os.environ if "RUN_OP" in name][0]
print(where, "gives", xla.answer(), "at", torch.version.git_version)
""",
    "docs/build.sh": """
python -c 'import xla; print(xla.answer())' > "$TORCHSHIP_SITE_DIR/index.html"
""",
}


@pytest.fixture
def pipeline(ci, tmp_path):
    source = TorchSource(tmp_path / "upstream")
    site = BareRepository(tmp_path / "host/acme/library.git")
    host = GitHttpServer(site.path.parent.parent, {"bot-token": "write"})
    library = ci.repository(callers=["torch-head.yml"], files=LIBRARY)

    def run(event, variables=(), **details):
        # Each run is on fresh runners, which have only what the Actions cache gives them.
        shutil.rmtree(ci.cache / "torch", ignore_errors=True)
        return ci.run(
            library,
            event,
            variables={"TORCH_REPOSITORY": source.url, **dict(variables)},
            secrets={"GCLOUD_SERVICE_KEY": KEY_FILE, "BOT_TOKEN": "bot-token"},
            runners=["gpu", "tpu"],
            server=host.url,
            api=f"{host.url}/api",
            **details,
        )

    yield run, library, source, site
    host.stop()


def assert_all_passed_on(source, run, *places):
    assert {result for results in run.jobs.values() for result in results} == {"success"}
    assert len(run.jobs["shard"]) == 3 + len(places)
    assert run.jobs["passed"] == ["success"]
    assert f"cpp built at {source.head}" in run.log
    for place in ("RUN_OP_TESTS1", "RUN_OP_TESTS2", *places):
        assert f"{place} gives {source.answer} at {source.head}" in run.log
    assert KEY not in run.log


@needs_blas
@pytest.mark.slow
def test_a_pull_request_without_the_label_and_then_with_it(pipeline):
    run, _, source, _ = pipeline
    plain = run("pull_request")
    assert_all_passed_on(source, plain)
    assert plain.outputs("torch")["compiled-files"] == str(source.COMPILED_FILES)
    assert "run only on push, or on a pull request with the label tpuci" in plain.log

    labelled = run("pull_request", labels=["tpuci"], payload={"action": "labeled"})
    assert_all_passed_on(source, labelled, "TPU")
    assert labelled.outputs("torch")["built"] == "false"
    assert "deploy" not in labelled.jobs


@pytest.mark.slow
@pytest.mark.ci(packages=["coverage"])
@needs_blas
def test_pushes_with_every_option_and_a_new_commit_of_torch(pipeline):
    run, _, source, site = pipeline
    first = run("push", {"BUILD_PLUGIN": "true", "COVERAGE": "true"})
    assert_all_passed_on(source, first, "TPU", "CUDA")
    results = json.loads((first.artifacts["test-results-cpu"] / "results.json").read_text())
    assert results["coverage"] == {"xla/__init__.py": {"1": True, "3": True, "4": True}}

    source.change()
    second = run("push", ref="refs/heads/r2.5")
    assert_all_passed_on(source, second, "TPU")
    assert second.outputs("torch")["compiled-files"] == "1"
    pages = site.files()
    assert (pages["main/index.html"], pages["r2.5/index.html"]) == (b"42\n", b"43\n")


@needs_blas
@pytest.mark.slow
def test_a_merge_queue_and_a_manual_run(pipeline):
    run, _, source, _ = pipeline
    for event in ("merge_group", "workflow_dispatch"):
        assert_all_passed_on(source, ran := run(event))
        assert "deploy" not in ran.jobs


@pytest.mark.slow
def test_an_ignored_change_passes_the_check_and_a_failed_look_up_fails_the_run(pipeline):
    run, library, _, _ = pipeline
    library.commit({"experimental/idea.py": ""})
    assert run("pull_request").jobs == {"changes": ["success"], "passed": ["success"]}

    library.commit({"xla/more.py": ""})
    failed = run("pull_request", {"TORCH_REF": "no-such-branch"}, succeeds=False)
    assert failed.jobs == {"changes": ["success"], "torch": ["failure"], "passed": ["failure"]}
