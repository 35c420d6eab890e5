"""Which headers and symbols are named."""

from hypothesis import given
from hypothesis import strategies as st

from support import projects
from support.wheels import make_wheel
from torchship import platforms
from torchship.model.cell import Platform
from torchship.regression import changes, includes
from torchship.wheelfile.archive import Wheel

HEADERS = {
    "torch/csrc/api/include/torch/all.h": "#include <ATen/a.h>\n#include <vector>\n",
    "ATen/a.h": '#include "../c10/deep.h"\n  #  include <c10/gone.h>\n#include <ATen/a.h>\n',
    "c10/deep.h": "int deep;\n",
    "c10/gone.h": "",
    "c10/unused.h": "",
    "c10/inline.h": "",
}


def torch_with(folder, headers):
    files = {f"torch/include/{name}": text for name, text in headers.items()}
    return Wheel(make_wheel(folder, "torch", files=files))


def test_only_changed_headers_that_the_project_reaches_are_listed_nearest_first(tmp_path):
    code = {
        "csrc/op.cu": "#include <torch/all.h>\r\n// #include <c10/unused.h>\r\n",
        "jit.py": 'SOURCE = """\n#include <c10/inline.h>\n"""\n',
        "build/left.cpp": "#include <c10/unused.h>\n",
        "venv/pyvenv.cfg": "",
        "venv/lib/other.h": "#include <c10/unused.h>\n",
    }
    names = includes.of_project(projects.write(tmp_path / "project", code))
    later = HEADERS | dict.fromkeys(["c10/deep.h", "c10/unused.h", "c10/inline.h"], "changed")
    del later["c10/gone.h"]
    with torch_with(tmp_path / "old", HEADERS) as old, torch_with(tmp_path / "new", later) as new:
        found = list(includes.changed(names, old, new))
    assert found == ["c10/inline.h", "c10/deep.h", "c10/gone.h (removed)"]


@given(
    st.lists(st.from_regex(r"[a-zA-Z0-9_/]{1,12}\.h", fullmatch=True), max_size=5),
    st.sampled_from(["#include <{}>", '\t# include "{}" // why', "#include<{}>"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_includes_are_read_however_the_file_was_saved(names, form, ending, mark):
    text = mark + ending.join(map(form.format, names))
    assert includes.named_in(text.encode()) == names


def test_a_symbol_is_gone_or_has_a_successor_of_its_name():
    gone = {"_ZN3c104sizeEi", "_ZN3c104dropEv", "aoti_torch_old"}
    added = {"_ZN3c104sizeEib", "_ZN2at4dropEv", "aoti_torch_old_v2"}
    assert list(changes.described(gone, added, platforms.binary_format(Platform()))) == [
        "aoti_torch_old is gone",
        "c10::drop() is gone",
        "c10::size(int) is now c10::size(int, bool)",
    ]
