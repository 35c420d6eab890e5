"""Callers of pytorch/test-infra."""

import pytest

USES = "pytorch/test-infra/.github/workflows/{}.yml@main"
CUDA = {"setup.py": "setup(ext_modules=[CUDAExtension(), CppExtension()])", "a.cu": ""}
PULL_REQUESTS = [
    {"select": "event:pull_request;variant:cu*", "cuda-architectures": ["oldest", "newest"]},
]


def caller(plan=None, build=None, matrix=None):
    planning = {"uses": USES.format("generate_binary_build_matrix"), "with": plan or {}}
    building = {"uses": USES.format("build_wheels_linux"), "with": build or {}}
    return {"jobs": {"plan": planning, "build": building | {"strategy": {"matrix": matrix or {}}}}}


def test_inputs_and_scripts_are_carried_also_through_a_matrix(adopt):
    names = ("package-name", "pre-script", "post-script", "smoke-test-script", "env-var-script")
    given = {
        "package-name": "demo-ops",
        "pre-script": "ci/before.sh",
        "smoke-test-script": "ci/smoke.py",
        "env-var-script": "ci/env.sh",
    }
    build = {name: f"${{{{ matrix.{name} }}}}" for name in names}
    build |= {"timeout": 90, "trigger-event": "${{ github.event_name }}"}
    plan = {"python-versions": '["3.11", "3.12"]', "with-rocm": "disable"}
    files = {"ci/before.sh": "pip install cython", "ci/smoke.py": "import demo_ops"}
    files["ci/env.sh"] = "#!/bin/bash\nset -e\nexport A=1 B='x # y'  # why\nC=\"p;q\"\n"

    result = adopt(CUDA | files, [caller(plan, build, {"include": [given]})])

    assert result.settings == {
        "overrides": PULL_REQUESTS,
        "live-variants": ["cpu", "cuda"],
        "test-imports": ["demo_ops"],
        "pre-script": "ci/before.sh",
        "smoke-test-script": "ci/smoke.py",
        "environment": {"A": "1", "B": "x # y", "C": "p;q"},
        "timeout": 90,
        "python-version": ["3.11", "3.12"],
    }
    assert "old-1.yml" not in result.left


@pytest.mark.parametrize(
    ("key", "script", "why"),
    [
        ("pre-script", "yum install -y blas", "system packages"),
        ("pre-script", "${CONDA_RUN} pip install a", "old build's variables"),
        ("pre-script", "echo caf\xe9".encode("latin-1"), "not UTF-8"),
        ("post-script", "auditwheel repair a.whl", "repairs the wheel"),
        ("env-var-script", "if a; then export A=1; fi", "more than assign"),
        ("env-var-script", "A=1 make", "more than assign"),
        ("env-var-script", "A=1;B=2", "more than assign"),
        ("env-var-script", "export A=$HOME", "computed"),
    ],
)
def test_a_script_that_would_not_work_is_listed(adopt, key, script, why):
    result = adopt({**CUDA, "a.sh": script}, [caller(build={key: "a.sh"})])
    assert list(result.settings) == ["live-variants", "overrides"]
    assert why in result.left


@pytest.mark.parametrize(
    ("plan", "variants", "words"),
    [
        ({}, ["cpu", "cuda"], "with-rocm"),
        ({"with-xpu": "enable"}, ["cpu", "cuda"], "with-xpu"),
        ({"with-cpu": "disable"}, ["cuda"], ""),
        ({"with-cuda": "${{ inputs.cuda }}"}, ["cpu", "cuda"], ""),
        ({"with-cuda": "disable"}, None, "CUDA. It was turned off"),
        ({"with-cuda": False}, None, "CUDA. It was turned off"),
        ({"with-cuda": "disable", "os": "windows"}, ["cpu", "cuda"], ""),
        ({"with-cuda": "disable", "package-type": "conda"}, ["cpu", "cuda"], ""),
    ],
)
def test_the_kinds_of_variant_follow_the_linux_wheels(adopt, plan, variants, words):
    result = adopt(CUDA, [caller(plan)])
    assert result.settings.get("live-variants") == variants
    assert words in result.left


def test_two_callers_add_up_and_a_difference_is_listed(adopt):
    first = caller({"python-versions": '["3.11"]'}, {"timeout": 60, "post-script": "gone.sh"})
    second = caller({"os": "linux-aarch64"}, {"timeout": 90, "cache-key": "a"})

    result = adopt(CUDA, [first, second])

    assert result.jobs()["wheels"]["with"]["platform"] == "linux-x86_64,linux-aarch64"
    assert result.settings == {
        "live-variants": ["cpu", "cuda"],
        "timeout": 60,
        "overrides": PULL_REQUESTS,
    }
    for words in ("no file gone.sh", "old-2.yml: timeout", "cache-key", "Not every caller"):
        assert words in result.left
