"""Who is blamed when free-threaded Python turns the GIL on."""

import pytest

# What Python itself does on loading a module that has not declared that it needs no GIL.
SOURCE = """
int PyErr_WarnEx(void *, const char *, long);
extern void *PyExc_RuntimeWarning;
void *PyInit__C(void) {
    PyErr_WarnEx(PyExc_RuntimeWarning,
        "The global interpreter lock (GIL) has been enabled to load module '%s', which", 1);
    return 0;
}
"""


@pytest.mark.parametrize(("module", "blamed"), [("demo._C", True), ("other._C", False)])
def test_only_the_wheels_own_module_is_blamed(library, module, blamed):
    wheel = library.wheel({"demo/_C.so": library.compile(SOURCE % module)})
    output = " ".join(library.test(wheel).output.split())
    assert ("[gil] Importing demo._C turns the GIL on" in output) == blamed
    assert ("other._C, of another package" in output) != blamed
