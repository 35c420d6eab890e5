"""Any finding can be accepted by name, and never in silence."""

import re
from typing import get_args

import pytest

from support import ROOT
from support.binaries import library
from torchship.core.errors import RefusedError
from torchship.wheel.audit import Expectations, audit
from torchship.wheelfile.finding_names import FindingName


def faulty():
    return {"demo/_C.so": library(exports=("PyInit__C",), flags=("-Wl,-z,execstack",))}


def test_a_waiver_covers_its_own_name_and_is_printed(torchship, wheel):
    path = wheel({**faulty(), "test/__init__.py": ""})
    result = torchship("audit-wheel", path, "--strict", "--waive=exec-stack", "--json", expect=4)
    assert result.json["errors"] == 1
    result = torchship(
        "audit-wheel", path, "--strict", "--waive=exec-stack,stray-package,rpath", "--json"
    )
    (report,) = result.json["reports"]
    assert report["waivers"] == ["exec-stack", "rpath", "stray-package"]
    waived = {each["check"] for each in report["findings"] if each["waived"]}
    assert waived == {"exec-stack", "stray-package"}
    assert "waived: [exec-stack] An executable stack" in result.stderr
    assert "not found here: rpath" in result.stderr


def test_an_unknown_name_is_refused_with_the_nearest(torchship, wheel):
    result = torchship("audit-wheel", wheel(), "--waive=execstack", expect=2)
    assert "Did you mean 'exec-stack'?" in result.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("libraries", lambda: library(needs=("libnowhere.so.1",))),
        ("manylinux", lambda: library(imports=("gettid",))),
        ("binary", lambda: library()[:5000]),
        ("torch", lambda: library(imports=("_ZN2at3addEv",))),
    ],
)
def test_what_stops_a_repair_can_be_waived_too(builder, name, content):
    raw = builder.raw({"demo/_C.so": content()}, requires=["torch<2.13"])
    with pytest.raises(RefusedError):
        builder.finish(raw)
    report = audit(builder.finish(raw, options={"waive": (name,)}))
    assert report.errors == []
    assert name in [each.check for each in report.findings if each.waived]


def test_a_build_s_waiver_does_not_answer_a_later_claim(builder):
    finished = builder.finish(builder.raw(faulty()), options={"waive": ("exec-stack", "abi3")})
    assert [each.check for each in audit(finished, Expectations(abi3=True)).errors] == ["abi3"]


def test_publishing_honours_its_own_waivers_and_the_build_s(torchship, builder, wheel, tmp_path):
    def publish(path, *more, **options):
        places = [f"--packages-dir={path.parent}", f"--to={tmp_path / 'index'}"]
        flags = ["--dry-run", "--default-variant=cpu", "--json"]
        return torchship("publish-index", *places, *flags, *more, **options)

    foreign = wheel(faulty())
    assert "[exec-stack]" in publish(foreign, expect=4).stderr
    built = builder.finish(builder.raw(faulty()), options={"waive": ("exec-stack",)})
    for path, more in ((foreign, ["--waive=exec-stack"]), (built, [])):
        result = publish(path, *more)
        assert result.json["waived"] == {path.name: ["exec-stack"]}
        assert "waived: [exec-stack]" in result.stderr


def test_the_manual_describes_each_name():
    page = (ROOT / "docs/commands/audit-wheel.md").read_text()
    table = page.partition("## Checks")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([\w-]+)` \|", table, re.MULTILINE)) == set(get_args(FindingName))
