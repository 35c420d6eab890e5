"""nvcc's steps, from recorded listings. The toolkit's programs only say that they ran."""

import json
import os
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.nvcc_listings import FOLDER, KEPT, PROJECT, TOOLKIT, WORDS
from torchship.compile_cache.guest.compiling import nvcc, nvcc_steps, survey
from torchship.compile_cache.wrapping import write_script

RELEASES = sorted({path.name.partition("-")[0] for path in FOLDER.iterdir()})
PROGRAMS = ("bin/gcc", "bin/cudafe++", "nvvm/bin/cicc", "bin/ptxas", "bin/fatbinary")
PROGRAM = """\
echo "${0##*/}" >> "$RAN"
[ "${0##*/}" != "$FAILING" ] || { echo "it broke"; exit 3; }
while [ $# -gt 0 ]; do
    [ "$1" != -o ] || { echo '# 1 "k.cu"'; cat "$SOURCE"; } > "$2"
    shift
done
"""
# ccache on a miss: it has the wrapper run one architecture.
MISS = """\
import json, os, sys
from compiling import nvcc
stage = int(os.environ[nvcc.STAGE_VARIABLE])
nvcc.Compile(*json.loads(os.environ["COMPILE"])).run_stage(stage, sys.argv[-1])
open(os.environ["CCACHE_STATSLOG"], "w").write("cache_miss")
"""


def listing(release, name):
    return (FOLDER / f"{release}-{name}.txt").read_text()


def programs(script):
    return [[step.program for step in stage] for stage in script.stages]


@pytest.fixture
def compile_of(tmp_path, monkeypatch):
    """The compile for which nvcc gives this listing, in the folder `place`."""

    def make(text, name, place="a", *, status=0, output="k.o"):
        toolkit, kept, project = (tmp_path / place / each for each in ("cuda", "kept", "project"))
        for folder in (toolkit / "bin", toolkit / "nvvm/bin", kept, project):
            folder.mkdir(parents=True)
        for neutral, real in ((TOOLKIT, toolkit), (KEPT, kept), (PROJECT, project)):
            text = text.replace(neutral, str(real))
        (toolkit / "listing").write_text(text)
        (project / "k.cu").write_text("int a;\n")
        for program in PROGRAMS:
            write_script(toolkit / program, PROGRAM)
        driver = write_script(toolkit / "bin/nvcc", f'cat "{toolkit}/listing" >&2; exit {status}')
        plan = {
            "tools": {"nvcc": [str(driver)]},
            "ccache": [sys.executable, "-BS", "-c", MISS],
            "nvcc_takes_seed": False,
            "prefix_maps": [],
            "links": {},
            "root": str(project),
            **dict.fromkeys(("prefix", "folder", "lock_dir"), str(toolkit)),
        }
        arguments = (plan, {"words": WORDS[name], "source": "k.cu", "output": output}, str(kept))
        monkeypatch.chdir(project)
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "scripts/torchship/compile_cache/guest"))
        monkeypatch.setenv("COMPILE", json.dumps(arguments))
        monkeypatch.setenv("RAN", str(project / "ran"))
        monkeypatch.setenv("SOURCE", str(project / "k.cu"))
        monkeypatch.setattr(nvcc.job_slots, "spare_slot", lambda _: None)
        return nvcc.Compile(*arguments)

    return make


def ran():
    return Path("ran").read_text().split()


@pytest.mark.parametrize("release", RELEASES)
def test_one_architecture_is_not_split(release):
    script = nvcc_steps.DryRun(listing(release, "one"), KEPT, "k.cu")
    assert programs(script) == [["cudafe++"], ["cicc", "ptxas"], ["fatbinary"], ["gcc"]]
    assert {step.output for step in script.preprocessing} == {"/kept/k.cpp1.ii", "/kept/k.cpp4.ii"}
    assert (script.architectures, script.parts) == (["compute_80"], [])
    assert script.variables["CICC_PATH"].startswith(TOOLKIT)


@pytest.mark.parametrize("release", RELEASES)
def test_each_architecture_is_a_stage_with_no_trace_of_the_sources_place(release):
    script = nvcc_steps.DryRun(listing(release, "several"), KEPT, "src/k.cu")
    assert programs(script) == [
        ["cudafe++"],
        ["cicc", "ptxas", "ptxas"],
        ["cicc", "ptxas"],
        ["fatbinary"],
        ["gcc"],
    ]
    assert script.parts == ["compute_80", "compute_90"]
    assert len(script.preprocessing) == 3
    assert {"k.module_id", "k.compute_90.cpp1.ii"} <= set(script.stages[2][0].files)
    assert "src/k.cu" in script.stages[1][0].words
    assert not any(PROJECT in step.line for stage in script.stages for step in stage)


def test_architectures_stay_together_if_one_names_the_module():
    text = listing("12.6", "several").replace("-tused", "-tused --gen_module_id_file", 1)
    script = nvcc_steps.DryRun(text, KEPT, "k.cu")
    assert (len(script.architectures), script.parts) == (2, [])


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("", "", {"status": 1}),
        ("", "", {"output": "other.o"}),
        ("/cicc", "/unknown", {}),
        (" -E ", " ", {}),
        ('"k.o"', '"k.o', {}),
        ("#$ ", "", {}),
    ],
)
def test_a_listing_that_is_not_understood_is_not_run(compile_of, old, new, options):
    with pytest.raises(nvcc.StepError):
        compile_of(listing("13.0", "one").replace(old, new), "one", **options)


@pytest.mark.parametrize("release", RELEASES)
def test_the_key_follows_the_flags_and_the_text_but_not_the_place(compile_of, release):
    text = listing(release, "several")
    passes, key = compile_of(text, "several").preprocess()
    assert key.startswith(b'# 1 "k.cu"\n') and len(passes) == 3
    assert compile_of(text.replace("-ftz=0", "-ftz=1"), "several", "b").preprocess()[1] != key
    elsewhere = compile_of(text, "several", "c")
    assert elsewhere.preprocess()[1] == key
    Path("k.cu").write_text("int b;\n")
    assert elsewhere.preprocess()[1] != key
    Path("k.cu").write_text('asm(".incbin \\"table\\"");\n')
    with pytest.raises(nvcc.HiddenInputError):
        elsewhere.preprocess()


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", WORDS)
def test_every_listed_step_runs_once_and_in_order(compile_of, release, name):
    made = compile_of(listing(release, name), name)
    made.preprocess()
    Path("ran").unlink()
    assert made.compile() and made.made_device_code
    assert ran() == [program for stage in programs(made.script) for program in stage]
    assert os.path.exists("k.o")
    assert [each.read_text() for each in Path().glob("*.d")] == ["k.o: k.cu\n"] * (
        "-MD" in WORDS[name]
    )


def test_a_shard_makes_only_its_architecture(compile_of, monkeypatch):
    made = compile_of(listing("13.0", "several"), "several")
    made.preprocess()
    monkeypatch.setenv(survey.PARTS_VARIABLE, "compute_90")
    assert not made.compile()
    assert ran()[3:] == ["cudafe++", "cicc", "ptxas"]
    assert [path.name for path in Path(made.folder).glob("*.ptx")] == ["k.compute_90.ptx"]
    assert not os.path.exists("k.o")


def test_a_failed_step_ends_the_compile_with_its_own_words(compile_of, monkeypatch):
    monkeypatch.setenv("FAILING", "ptxas")
    made = compile_of(listing("13.0", "one"), "one")
    with pytest.raises(nvcc.StepError) as raised:
        made.compile()
    assert raised.value.args == (3, b"it broke\n")
    assert ran()[-1] == "ptxas"
