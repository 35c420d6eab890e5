"""What publish-pypi refuses before it sends anything, and how it chooses and promotes files."""

import json
import random
import zipfile

import pytest

from support.indexes import hashes, install
from support.releases import make_built, make_sdist
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.record import BuildRecord
from torchship.model.row import Row
from torchship.publish.commands import ServerOptions
from torchship.publish.pypi import server


def test_every_problem_is_listed_and_nothing_is_sent(upload, pypi, dist, tmp_path):
    make_wheel(dist, "good")
    make_built(dist, "1.0", tag="py3-none-linux_x86_64")
    make_wheel(dist, "labelled", "1.0+cpu")
    make_wheel(dist, "direct", requires=["other @ https://example.invalid/other.whl"])
    make_wheel(dist, "large", files={"large/data": random.Random(0).randbytes(40_000)})
    make_wheel(dist, "prose", metadata="\nA `broken\n")
    make_wheel(dist, "private", metadata="Classifier: Private :: Do Not Upload\n")
    make_wheel(dist, "spelt").rename(dist / "Spelt-1.0-py3-none-any.whl")
    make_sdist(dist, "renamed").rename(dist / "renamed-2.0.tar.gz")
    (dist / "cut-1.0-py3-none-any.whl").write_bytes(make_wheel(tmp_path).read_bytes()[:200])
    (dist / "short-1.0.tar.gz").write_bytes(make_sdist(tmp_path, "short").read_bytes()[:-6])
    with zipfile.ZipFile(make_wheel(dist, "stowaway"), "a") as archive:
        archive.writestr("stowaway/extra.py", "")
    make_wheel(dist, "clash")
    pypi.hold(make_wheel(tmp_path, "clash", metadata="Summary: the first\n"))
    make_wheel(dist, "closed")
    pypi.hold(make_sdist(tmp_path, "closed"), days_old=15)

    lines = upload(pypi, "--max-file-size=0.03", expect=4).stderr.splitlines()

    assert pypi.attempts == []
    for name, cause in {
        "demo-": "the tag linux_x86_64",
        "labelled-": "--remove-local-label",
        "direct-": "refuses the URL",
        "large-": "over the limit of 0.03 MiB",
        "prose-": "does not render",
        "private-": "marks it as private",
        "Spelt-": "start with spelt-",
        "renamed-": "its metadata says renamed 1.0",
        "cut-": "",
        "short-": "not a usable source distribution",
        "stowaway-": "RECORD",
        "clash-": "other bytes",
        "closed-": "1.0.post1",
    }.items():
        assert any(name in line and cause in line for line in lines), name
    assert not any("good-" in line for line in lines)


def test_a_dry_run_needs_no_token_and_sends_nothing(upload, pypi, dist):
    wheel = make_wheel(dist)
    (dist / "demo.tar.gz").write_bytes(b"")
    result = upload(pypi, "--dry-run", env={"TORCHSHIP_TOKEN": None})
    assert (result.json["unsent"], pypi.attempts) == ([wheel.name], [])
    assert "demo.tar.gz is left out" in result.stderr
    assert "would take" in upload(pypi, "--dry-run", "--max-project-size=0.0001", expect=4).stderr


def test_the_form_carries_the_metadata(upload, pypi, dist):
    metadata = (
        "Summary: Tensörs\nKeywords: a,b\nProject-URL: Home, https://example.invalid\n"
        "Classifier: Typing :: Typed\nClassifier: Topic :: Utilities\nRequires-Python: >=3.9\n"
        "Platform: linux\nDescription-Content-Type: text/markdown\n\nA `fine text\n"
    )
    wheel = make_wheel(dist, "My.Lib", requires=["numpy", "scipy>=1"], metadata=metadata)
    upload(pypi, url=pypi.upload_url.rstrip("/"))
    expected = {
        "summary": ["Tensörs"],
        "keywords": ["a, b"],
        "project_urls": ["Home, https://example.invalid"],
        "classifiers": ["Typing :: Typed", "Topic :: Utilities"],
        "requires_dist": ["numpy", "scipy>=1"],
        "requires_python": [">=3.9"],
        "platform": ["linux"],
        "description": ["A `fine text\n"],
    }
    assert {name: pypi.files[wheel.name].form.get(name) for name in expected} == expected


def test_one_variant_is_promoted_from_a_copy(upload, pypi, dist, tmp_path):
    made = [make_built(dist, f"1.0+{each}", f"2.13.0+{each}") for each in ("cpu", "cu130")]
    pypi.hold(make_torch(tmp_path, "2.13.0"))
    before = hashes(made)
    assert "Choose one with --variant" in upload(pypi, "--remove-local-label", expect=4).stderr

    result = upload(pypi, "--remove-local-label", "--variant=cpu")

    assert "warning" not in result.stderr
    assert hashes(dist.iterdir()) == before
    site = tmp_path / "site"
    assert install("uv", pypi.index_url, site, "demo") == {"demo": "1.0", "torch": "2.13.0"}
    assert "2.13.0+cpu" in (site / "demo/__init__.py").read_text()


@pytest.mark.parametrize(
    ("torch", "requirement", "folder"),
    [
        ("2.15.0.dev20260101+cpu", "torch==2.15.0.dev20260101", "/nightly/cpu"),
        ("2.12.0+cpu", "'torch==2.12.*'", "/whl/cpu"),
        ("2.13.0+cu126", "'torch==2.13.*'", "/cu126"),
        ("2.13.0+rocm7.2", "'torch==2.13.*'", "/rocm7.2"),
        ("2.13.0+cu130", "", ""),
    ],
)
def test_a_torch_that_pypi_lacks_gets_its_install_command(
    upload, pypi, dist, tmp_path, torch, requirement, folder
):
    requires = ["nvidia-cudnn-cu13==9.1", "cuda-toolkit[cudart]==13.0.2"]
    tag = "cp311-cp311-manylinux_2_28_x86_64"
    pypi.hold(make_torch(tmp_path, "2.13.0", tag=tag, requires=requires, cuda="13.0"))
    make_built(dist, "1.0", torch)
    log = upload(pypi, "--dry-run").stderr
    lacking = "PyPI" if "dev" in torch or "rocm" in torch else pypi.index_url
    assert (
        (f"which {lacking} does not have" in log) == ("does not have" in log) == bool(requirement)
    )
    if requirement:
        assert f"pip install {requirement} --index-url " in log
        assert f"{folder} && pip install demo==1.0" in log


def test_every_torch_that_the_wheel_admits_is_compared(upload, pypi, dist, tmp_path):
    for version, cuda in (("2.10.0", "12.8"), ("2.13.0", "13.0")):
        tag = "cp311-cp311-manylinux_2_28_x86_64"
        pypi.hold(make_torch(tmp_path, version, tag=tag, cuda=cuda))
    record = BuildRecord(python=Python(11), torch=Torch("2.10.0+cu130", Variant.parse("cu130")))
    files = {"demo/__init__.py": "", "demo-1.0.dist-info/torchship.json": bytes(record)}
    make_wheel(dist, tag=tag, files=files, requires=["torch>=2.10"])
    assert "demo 1.0 admits torch 2.10, which" in upload(pypi, "--dry-run").stderr


def test_a_server_with_no_torch_at_all_is_not_called_pypi(upload, pypi, dist):
    make_wheel(dist, requires=["torch>=2.0"])
    log = upload(pypi, "--dry-run").stderr
    assert f"{pypi.index_url} lists no torch" in log
    assert "pip install" not in log


def test_a_wheel_that_is_not_the_planned_one_is_told_what_differs(upload, pypi, dist):
    cell = Cell(Python(10), Torch("2.12.0+cpu"), Compiler(), Platform())
    matrix = json.dumps([Row(cell=cell, project_name="demo", version="1.0").to_json()])
    wheel = make_built(dist, "1.0")
    log = upload(pypi, f"--matrix={matrix}", expect=4).stderr
    said = "has Python 3.11 where the plan has 3.10, and torch 2.13.0 where the plan has 2.12.0."
    assert log.count(f"{wheel.name} {said}") == 2


def test_only_planned_wheels_go_and_none_may_be_missing(upload, pypi, dist):
    def row(minor, compiler):
        cell = Cell(Python(minor), Torch("2.13.0+cpu"), Compiler.parse(compiler), Platform())
        return Row(cell=cell, project_name="demo", version="1.0", publish=compiler == "gcc")

    def build(each):
        python, compiler = each.cell.python, str(each.cell.compiler)
        tag = f"{python.abi_tag}-{python.abi_tag}-manylinux_2_28_x86_64"
        folder = dist / each.artifact_name
        return make_built(folder, "1.0", python=str(python), compiler=compiler, tag=tag)

    rows = [row(minor, compiler) for minor in (11, 12) for compiler in ("clang", "gcc")]
    matrix = "--matrix=" + json.dumps({"include": [each.to_json() for each in rows]})
    made = [build(each) for each in rows[:3]]
    assert f"{rows[3].name} has no wheel" in upload(pypi, matrix, expect=4).stderr
    assert pypi.attempts == []

    made.append(build(rows[3]))
    make_wheel(dist, "stray")
    assert "is of no planned row" in upload(pypi, matrix).stderr
    sent = {name: file.data for name, file in pypi.files.items()}
    assert sent == {path.name: path.read_bytes() for path in made[1::2]}


def test_a_pure_wheel_from_another_builder_serves_rows_that_claimed_nothing(upload, pypi, dist):
    cell = Cell(Python(11), Torch("2.13.0+cpu"), Compiler.parse("gcc"), Platform())
    row = Row(cell=cell, project_name="demo", version="1.0", publish=True)
    wheel = make_wheel(dist, "demo")
    upload(pypi, "--matrix=" + json.dumps({"include": [row.to_json()]}))
    assert list(pypi.files) == [wheel.name]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--packages-dir=missing"], 2, "no folder missing"),
        (["--packages-dir=empty"], 3, "holds no wheel"),
        (["--variant=cu130"], 3, "of that variant"),
        (["--torch-version=2.9"], 3, "of that variant and torch"),
        (["--torch-version=new"], 2, "not a minor"),
        (["--index-url=simple"], 2, "not an http or https address"),
        (["--max-file-size=-1"], 2, "max-file-size"),
    ],
)
def test_bad_input(upload, pypi, dist, tmp_path, arguments, code, message):
    make_built(dist, "1.0")
    (tmp_path / "empty").mkdir()
    assert message in upload(pypi, *arguments, expect=code).stderr
    assert pypi.attempts == []


def test_credentials_in_the_address_are_refused_and_not_shown(upload, pypi, dist):
    url = pypi.upload_url.replace("://", "://me:hunter22@")
    result = upload(pypi, url=url, expect=2)
    assert "TORCHSHIP_TOKEN" in result.stderr and "hunter22" not in result.output


def test_the_named_servers_get_pypis_rules_and_their_own_index():
    real, test = (server.find(ServerOptions(repository_url=name)) for name in ("", "TestPyPI"))
    assert real.is_public and test.is_public and real.pypi_rules and test.pypi_rules
    test_index = str(test.upload_url).replace("/legacy/", "/simple/")
    assert list(map(str, test.index_urls)) == [test_index]
    assert list(map(str, real.index_urls)) == [test_index.replace("test.", "")]
    assert real.max_file_size == 100 * 2**20
