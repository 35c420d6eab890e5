"""A compiled wheel that needs nothing of Python."""

import pytest

from support.binaries import library

PY3 = "py3-none-manylinux_2_28_x86_64"
PLAIN = "demo/libops.so"


@pytest.mark.parametrize(
    "tag", ["cp311-cp311-linux_x86_64", "cp39-abi3-linux_x86_64", "py3-none-any"]
)
def test_it_is_retagged(builder, findings, tag):
    path = builder.finish(builder.raw({PLAIN: library()}, tag=tag), any_python=True)
    assert path.name.startswith("demo-1.0-py3-none-manylinux")
    assert findings(path, any_python=True) == findings(path, "suggestion") == []
    assert builder.call(builder.install(path) / PLAIN) == 1


@pytest.mark.parametrize(
    ("name", "how", "said"),
    [
        (PLAIN, {"imports": ("PyLong_FromLong",)}, "libops.so uses PyLong_FromLong"),
        (PLAIN, {"imports": ("_Py_Dealloc",)}, "libops.so uses _Py_Dealloc"),
        (PLAIN, {"needs": ("libpython3.11.so.1.0",)}, "links to libpython3.11"),
        (PLAIN, {"needs": ("libtorch_python.so",)}, "links to libtorch_python.so"),
        ("demo/_C.cpython-311-x86_64-linux-gnu.so", {}, "no_python_abi_suffix"),
    ],
)
def test_the_claim_is_refused(torchship, wheel, name, how, said):
    path = wheel({name: library(**how)}, tag=PY3)
    log = torchship("audit-wheel", path, "--claim=any-python", expect=4).stderr
    assert "[any-python]" in log and said in log


def test_a_wheel_for_one_python_gets_the_suggestion_and_fails_the_claim(wheel, findings):
    path = wheel({PLAIN: library()})
    (suggestion,) = findings(path, "suggestion")
    assert "Add any-python to build-once" in suggestion
    (error,) = findings(path, any_python=True)
    assert "is tagged cp3" in error
    tied = wheel({PLAIN: library(needs=("libtorch_python.so",))})
    assert not any("any-python" in each for each in findings(tied, "suggestion"))
