"""workflows/new-torch.yml, changed to publish to an index that is not on GitHub."""

import json

import pytest

from support import ROOT, servers
from support.wheels import make_wheel

CALLER = ".github/workflows/new-torch.yml"


@pytest.mark.slow
def test_a_schedule_adds_the_missing_wheel_to_the_release_and_then_rests(
    ci, torchship, serve, tmp_path
):
    library = ci.repository(ROOT / "examples/axpy", callers=["new-torch.yml"])
    on_github = "release: true\n      branch: gh-pages\n      to: whl"
    library.substitute(CALLER, on_github, "to: ${{ vars.WHEEL_INDEX }}")
    library.commit({CALLER: (library.path / CALLER).read_text().partition("\n  site:")[0]})
    library.git("tag", "v0.1.0")
    library.substitute("tests/test_axpy.py", "2.5 * x.T + y.T", "x.T")
    index = tmp_path / "whl"
    make_wheel(tmp_path / "dist", "axpy", "0.0.9+cpu")
    torchship("publish-index", f"--to={index}")
    variables = {"WHEEL_INDEX": str(index), "WHEEL_INDEX_URL": serve(servers.folder(index)).url}

    first = ci.run(library, "schedule", variables=variables)

    assert [*first.jobs] == ["plan", "build", "test", "gate", "decide", "publish"]
    (wheel,) = index.rglob("*0.1.0*.whl")
    assert wheel.parent == index / "cpu/axpy"
    assert wheel.name.startswith("axpy-0.1.0+cpu.torch2.13-")

    # A caller that does not ask whether there is anything to publish.
    library.substitute(CALLER, "      && needs.wheels.outputs.publish == 'true'\n", "")
    second = ci.run(library, "workflow_dispatch", variables=variables)

    assert [*second.jobs] == ["plan", "gate", "decide"]
    assert second.outputs("plan")["publish"] == "false"
    assert json.loads(second.outputs("gate")["wheels"]) == []
