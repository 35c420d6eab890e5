"""An object that read none of Python's headers is compiled once for all Pythons."""

import pytest

from support import projects

pytestmark = pytest.mark.xdist_group("compiling")
slow = pytest.mark.slow


def misses(result):
    return [cell["cache-misses"] for cell in result.json["cells"]]


@pytest.mark.parametrize(
    ("backend", "compiler", "pythons"),
    [
        ("setuptools", "gcc", "3.11,3.12"),
        pytest.param("setuptools", "gcc", "3.10,3.11,3.12,3.13,3.14,3.14t", marks=slow),
        pytest.param("setuptools", "clang", "3.11,3.14t", marks=slow),
        pytest.param("cmake", "gcc", "3.11,3.12", marks=slow),
        pytest.param("meson", "gcc", "3.11,3.12", marks=slow),
    ],
)
def test_only_the_binding_compiles_again_and_the_bytes_are_those_of_a_build_alone(
    wheels, new_project, tmp_path, backend, compiler, pythons
):
    project, log = new_project([1, 1], backend), tmp_path / "ccache.log"
    flags = [f"--compiler={compiler}", f"--environment=CCACHE_STATSLOG={log}"]
    together = wheels(project, *flags, pythons=pythons)
    assert misses(together) == [3] + [1] * pythons.count(",")
    last = together.json["cells"][-1]
    assert last["tied-to-python"] == {"src/binding.cpp": "Python.h, in src/binding.h"}
    assert "Python.h, in src/binding.h" in together.output
    if backend == "setuptools":
        assert "preprocessed_cache_hit" not in log.read_text()
    (alone,) = wheels(project, *flags, "--no-test", pythons=pythons.split(",")[-1]).json["cells"]
    assert (alone["cache-misses"], alone["sha256"]) == (3, last["sha256"])


def test_what_was_read_decides_even_when_builds_run_at_once(wheels, new_project):
    project = new_project([1, 1, 1])
    # Only from 3.12 on has Python this header, and nothing includes it.
    asks = "#if __has_include(<cpython/memoryobject.h>)\nint is_new;\n#endif\n"
    hidden = '#define WHICH "patchlevel.h"\n#include WHICH\nint version = PY_MINOR_VERSION;\n'
    projects.write(project, {"src/asks.cpp": asks, "src/hidden.cpp": hidden})
    result = wheels(project, "--parallel=2", "--jobs=2", "--no-test", pythons="3.11,3.12")
    assert sum(misses(result)) == 3 + 2 * 3
    assert result.json["cells"][0]["tied-to-python"]["src/hidden.cpp"] == "patchlevel.h"


def test_the_summary_says_what_could_not_be_cached(wheels, new_project, actions):
    project = new_project([1])
    blob = '__asm__(".section .rodata\\n.incbin \\"src/binding.h\\"\\n.text");\n'
    projects.write(project, {"src/blob.cpp": blob})
    (cell,) = wheels(project, "--no-test", env=actions.env()).json["cells"]
    assert list(cell["not-cached"]) == ["src/blob.cpp"]
    assert cell["cache-misses"] == 3
    assert "incbin" in actions.summary
