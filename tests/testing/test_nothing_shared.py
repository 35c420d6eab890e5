"""A test leaves no secret in what it writes, and no compiled code to the next."""

import json
import os

import pytest

from support import real_torch

SECRETS = {
    "MINE": "dummy1-5f2c9a71d3-5f2c9a71d3-5f2c9a71d3",
    "AWS_SECRET_ACCESS_KEY": "dummy2/5f2c+9a71",
    "TORCHSHIP_TORCH_INDEX_URL": "http://me:dummy3-5f2c@127.0.0.1:1",
}
TELLING = """
    import os, pytest

    values = [value for value in os.environ.values() if "dum" + "my" in value]

    @pytest.mark.parametrize("value", values)
    def test_named(value):
        assert value == "something else, and so long that pytest shortens both"

    def test_cut():
        raise ValueError("x" * 275 + os.environ["GIVEN"])

    def test_skipped():
        pytest.skip(f"no access with {values} on {os.environ['PATH']}")
"""


def test_no_secret_is_in_anything_that_a_run_writes(library, actions, tmp_path):
    library.write({"tests/test_it.py": TELLING})
    result = library.test(
        library.wheel(),
        "--test-command=pytest tests",
        "--test-environment=GIVEN=${MINE}",
        "--test-environment=PATH=${PATH}:/extra/bin",
        "--before-test=echo LATE_TOKEN=$(echo dum)my4-5f2c > $GITHUB_ENV",
        f"--test-results-dir={tmp_path / 'results'}",
        env=actions.env(**SECRETS),
        expect=1,
    )
    written = [path.read_text() for path in (tmp_path / "results").iterdir()]
    everything = "\n".join([*written, result.output, actions.summary, str(actions.outputs)])
    assert "dummy" not in everything and "9a71d3" not in everything
    assert actions.outputs["failed"] == "5"
    assert f"on {library.prefix}/bin:" in result.output


@pytest.mark.parametrize("cache", ["cache", "a cache"])
def test_each_torch_has_empty_folders_for_what_it_compiles(library, tmp_path, cache):
    script = f"""
        import json, os, torch
        for name in ("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            os.makedirs(os.environ[name])
            with open("{tmp_path}/log", "a") as log:
                print(json.dumps([torch.__version__, os.environ[name]]), file=log)
    """
    library.write({"check.py": script})
    library.use_new_prefix()
    for version in ("2.12.0+cpu", "2.13.0+cpu"):
        library.torch(version)
    machine = dict.fromkeys(("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"), tmp_path)
    machine["TORCHSHIP_CACHE_DIR"] = tmp_path / cache
    wheel = library.wheel(requires=["torch"])
    library.test(wheel, "--torch-version=2.12,2.13", "--test-command=check.py", env=machine)
    seen = list(map(json.loads, (tmp_path / "log").read_text().splitlines()))
    assert [version for version, _ in seen] == ["2.12.0+cpu"] * 2 + ["2.13.0+cpu"] * 2
    assert len({folder for _, folder in seen}) == 4
    assert not any(" " in folder or os.path.exists(folder) for _, folder in seen)


@pytest.mark.slow
def test_the_real_torch_compiles_again_when_only_its_headers_changed(library, torch_wheel):
    """torch's build takes them for the system's, and so does not watch them."""
    script = """
        import ctypes, os, pathlib, torch.utils.cpp_extension as extension
        header = pathlib.Path(extension.include_paths()[0], "made_up.h")
        header.write_text(f"#define VALUE {os.environ['VALUE']}")
        source = os.path.join(os.environ["TORCHSHIP_PROJECT"], "op.cpp")
        built = extension.load("made_up", [source], is_python_module=False)
        assert ctypes.CDLL(built).value() == int(os.environ["VALUE"])
    """
    source = '#include <made_up.h>\nextern "C" int value() { return VALUE; }\n'
    library.write({"check.py": script, "op.cpp": source})
    library.use_new_prefix(real_torch.INTERPRETER)
    wheel = library.wheel(requires=["torch"])
    for value in "12":
        env = {
            "PIP_FIND_LINKS": torch_wheel.parent,
            "XDG_CACHE_HOME": library.folder,
            "VALUE": value,
        }
        result = library.test(
            wheel, "--test-command=check.py", "--test-requirements=ninja", env=env
        )
        assert "1 passed" in result.output
