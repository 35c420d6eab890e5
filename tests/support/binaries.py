"""Tiny real shared libraries, compiled with the machine's gcc."""

import functools
import subprocess
import tempfile
from pathlib import Path

TAG = "cp311-cp311-manylinux_2_28_x86_64"
RAW_TAG = "cp311-cp311-linux_x86_64"


def _labelled(symbols, prefix):
    return "".join(f'int {prefix}{n}(void) __asm__("{name}");' for n, name in enumerate(symbols))


def build(path, *, exports=(), imports=(), needs=(), flags=(), source="", soname=None):
    """Each export returns one more than the sum of the imports. `needs` are libraries' paths."""
    total = "+".join(["1", *(f"need{n}()" for n in range(len(imports)))])
    text = _labelled(imports, "need") + _labelled(exports, "give")
    text += "".join(f"int give{n}(void) {{ return {total}; }}" for n in range(len(exports)))
    text += source if exports or source else f"int value(void) {{ return {total}; }}"
    soname = path.name if soname is None else soname
    kind = [] if "int main" in source else ["-shared", *[f"-Wl,-soname,{soname}"] * bool(soname)]
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-fPIC", "-s", *kind, "-o", path, "-xc", "-", "-xnone", "-Wl,--no-as-needed"]
    subprocess.run([*command, *needs, *flags], input=text.encode(), check=True)
    return path


@functools.cache
def library(*, exports=(), imports=(), needs=(), flags=(), source="", soname=""):
    """The bytes of a library. `needs` are names, and nothing of those names need exist."""
    with tempfile.TemporaryDirectory() as scratch:
        stubs = [Path(scratch, name) for name in needs]
        for stub in stubs:
            stub.write_bytes(library(soname=stub.name, source="static int nothing;"))
        options = {"exports": exports, "imports": imports, "flags": flags, "source": source}
        return build(Path(scratch, "out"), needs=stubs, soname=soname, **options).read_bytes()


def with_section(data, name, content):
    """A library with one more section, such as `.nv_fatbin`."""
    with tempfile.TemporaryDirectory() as scratch:
        path, section = Path(scratch, "library"), Path(scratch, "section")
        path.write_bytes(data)
        section.write_bytes(content)
        subprocess.run(["objcopy", "--add-section", f"{name}={section}", path], check=True)
        return path.read_bytes()
