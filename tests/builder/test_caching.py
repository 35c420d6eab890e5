"""The compiler cache must hit wherever it can, and must never change a result."""

import re
import shutil
import threading
import uuid

import pytest

from support import cli, projects

pytestmark = pytest.mark.xdist_group("builder")


@pytest.fixture
def project(tmp_path):
    """Its source is one that no earlier run has cached. It writes its own paths into the binary."""
    core = f'#include <cstdio>\n{projects.CORE}const char* id = "{uuid.uuid4()}" __FILE__;\n'
    return projects.committed(projects.native(tmp_path / "p", {"core.cpp": core}))


def hits(built):
    return re.search(r"(\d+ of \d+)\s*$", built.result.stderr)[1]


def test_another_checkout_prefix_and_no_cache_give_the_same_bytes(build, project, gcc, tmp_path):
    debug = "--environment=CPPFLAGS=-g"
    first = build(project, debug)
    other = tmp_path / "another/place/of/another/length/env"
    cli.run(
        "setup-conda",
        "--prefix",
        other,
        "--lock-file",
        gcc / "var/torchship/lock.json",
        cwd=tmp_path,
    )
    links = {"PIP_FIND_LINKS": gcc.parent / "links"}
    cli.run("install-pytorch", "--prefix", other, "--torch-version=2.13.0", cwd=tmp_path, env=links)
    projects.git(tmp_path, "clone", project, "second checkout")
    moved = build(tmp_path / "second checkout", debug, prefix=other)
    uncached = build(tmp_path / "second checkout", debug, "--no-compiler-cache", prefix=other)
    assert [hits(first), hits(moved), hits(uncached)] == ["0 of 1", "1 of 1", "0 of 1"]
    assert first.sha256 == moved.sha256 == uncached.sha256
    assert str(gcc).encode() not in first.read("*.so")


def test_a_changed_header_flag_compiler_or_torch_header_is_never_served_stale(
    build, project, gcc, clang
):
    assert build(project).call() == 42
    assert build(project, "--environment=CPPFLAGS=-DVALUE=3").call() == 3
    (project / "value.h").write_text("#define VALUE __GNUC__\n")
    assert (build(project).call(), build(project, prefix=clang).call()) == (13, 4)
    (project / "value.h").write_text("#include <version.h>\n")
    include = gcc / "lib/python3.11/site-packages/torch/include"
    for minor in (13, 14):
        projects.write(include, {"version.h": f"#define VALUE {minor}\n"})
        assert build(project, f"--environment=CPPFLAGS=-I{include}").call() == minor
    shutil.rmtree(include)


def test_a_header_that_gains_a_hard_link_during_the_compile_is_still_cached(
    build, project, tmp_path
):
    """Making another environment does that to every header of torch and the compiler."""
    header = tmp_path / "shared/shared.h"
    projects.write(header.parent, {header.name: "#define VALUE 5\n"})
    flags = f"--environment=CPPFLAGS=-include{header}"
    finished = threading.Event()

    def link_again_and_again():
        while not finished.wait(0.005):
            (tmp_path / "link.h").hardlink_to(header)
            (tmp_path / "link.h").unlink()

    threading.Thread(target=link_again_and_again, daemon=True).start()
    try:
        assert [hits(build(project, flags)) for _ in range(2)] == ["0 of 1", "1 of 1"]
    finally:
        finished.set()


def test_a_corrupt_cache_heals(build, project, tmp_path):
    own = {"TORCHSHIP_CACHE_DIR": tmp_path / "cache"}
    first = build(project, env=own)
    entries = [path for path in tmp_path.glob("cache/ccache/?/?/*") if path.name != "stats"]
    assert entries
    for path in entries:
        path.write_bytes(path.read_bytes()[:-9] + b"corrupted")
    assert build(project, env=own).sha256 == first.sha256
    assert hits(build(project, env=own)) == "1 of 1"


def test_a_tag_refuses_the_cache_unless_told(build, project, actions):
    build(project)
    tag = actions.env(ref="refs/tags/v1.0")
    assert hits(build(project, env=tag)) == "0 of 1"
    assert hits(build(project, "--compiler-cache", env=tag)) == "1 of 1"


@pytest.mark.parametrize(("mode", "expected"), [("never", 0), ("auto", 1), ("always", 1)])
def test_a_precompiled_header_serves_only_files_that_ask_for_it(
    build, clang, tmp_path, mode, expected
):
    first = f"// {uuid.uuid4()}\n#include <torch/torch.h>\n"
    files = {
        "setup.py": projects.SETUP.replace(
            '["core.cpp"]', '["core.cpp", "a.cpp", "b.cpp", "late.cpp"]'
        ),
        # A precompiled header has a base file of its own, whose name does not end in .cpp.
        "torch/csrc/api/include/torch/torch.h": "#pragma once\n"
        "const int apart = __BASE_FILE__[sizeof(__BASE_FILE__) - 2] != 'p';\n"
        f'const char* const id = "{uuid.uuid4()}";\n',
        "core.cpp": first + 'extern "C" int answer() { return apart; }\n',
        "a.cpp": f"{first}static_assert(!apart);\n// The largest file{'.' * 200}\n",
        "b.cpp": first,
        "late.cpp": "#define apart other\n#include <torch/torch.h>\n"
        + ("" if mode == "always" else "static_assert(other == 0);\n"),
    }
    flags = "--environment=CPPFLAGS=-Itorch/csrc/api/include"
    project = projects.native(tmp_path / "p", files)
    built = build(project, flags, "--precompiled-header", mode, "--verbose", prefix=clang)
    assert built.call() == expected
    assert "could not be precompiled" not in built.result.stderr
