"""Shards with packages of their own, secret variables, cached data and kept files."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.core import redaction, variables
from torchship.core.errors import BadInputError

TOKEN = "hunter-two-token"
VERSIONS = """
import importlib.metadata as m, json, pathlib
found = {d.name: d.version for d in m.distributions() if d.name in ("dep", "extra")}
pathlib.Path("results.json").write_text(json.dumps(found))
"""


def texts(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def test_each_shard_has_its_own_packages_and_kept_files(library, torchship):
    for name, version in (("dep", "1.0"), ("dep", "2.0"), ("extra", "1.0")):
        make_wheel(library.folder / "torches", name, version)
    library.write(
        {
            "versions.py": VERSIONS,
            "requirements.txt": "dep>=2",
            "torchship.toml": """
                test-command = "versions.py"
                test-requirements-files = ["requirements.txt"]
                test-extras = ["more"]
                test-keep-files = ["results.json"]
                test-shards = [
                    { name = "old", requirements = "dep>=1,<2", extras = [] },
                    { name = "a" },
                    { name = "b" },
                    { name = "silent", command = "true" },
                ]
                """,
        }
    )
    library.use_new_prefix()
    wheel = library.wheel(requires=['extra; extra == "more"'], metadata="Provides-Extra: more\n")
    done = library.test(wheel, "--test-results-dir=../results", "--json")

    kept = (library.folder / "results/files").glob("*/results.json")
    usual = {"dep": "2.0", "extra": "1.0"}
    assert {path.parent.name: json.loads(path.read_text()) for path in kept} == {
        "old": {"dep": "1.0"},
        "a": usual,
        "b": usual,
    }
    assert done.json["kept-files"] and done.json["passed-imports"] == 2
    assert torchship("report-tests", "results", "--json").json["passed"] == done.json["passed"]


def test_data_lasts_and_a_secret_variable_stays_out_of_everything(library):
    library.write(
        {
            "run.sh": """
                test "${EMPTY-unset} ${TORCHSHIP_TEST_SECRET_VARIABLES-unset}" = "unset unset"
                echo "$CREDIT" | tee "$HF_HOME/login" "$HF_TOKEN_PATH" report
                echo run >> "$HF_HOME/model"
                test "$(wc -l < "$HF_HOME/model")" = 1
                """
        }
    )
    flags = ["--test-command=run.sh", "--test-cache-variables=HF_HOME", "--test-keep-files=report"]
    flags += ["--test-cache-dir=../data", "--test-results-dir=../results", "--json"]
    env = {"TORCHSHIP_TEST_SECRET_VARIABLES": f"CREDIT={TOKEN}\nEMPTY=\n"}
    first = library.test(library.wheel(), *flags, env=env)
    second = library.test(library.wheel(), *flags, env=env, expect=1)

    assert first.json["test-cache-digest"] and "test-cache-digest" not in second.json
    assert texts(library.folder / "data") == "run\nrun\n"
    stored = texts(library.folder / "results")
    assert "***" in stored and TOKEN not in first.output + second.output + stored


@settings(max_examples=50, derandomize=True)
@given(st.dictionaries(st.sampled_from(["A", "_b1"]), st.text("x=# '$", max_size=8)), st.booleans())
def test_secret_lines_are_plain_text_and_an_error_shows_none(wanted, is_malformed):
    text = "".join(f"{name}={value}\r\n" for name, value in wanted.items())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redaction, "_secrets", [])
        if is_malformed:
            with pytest.raises(BadInputError, match=f"Line {len(wanted) + 1} of it") as caught:
                variables.secret_variables(f"{text}{TOKEN}==", "it")
            assert TOKEN not in str(caught.value)
        else:
            found = variables.secret_variables(text, "it")
            assert found == {name: each.strip() for name, each in wanted.items() if each.strip()}


CALLER = """
on: push
permissions: {}
jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    permissions:
      contents: read
    with: {python-version: "3.11", torch-version: "2.12", compiler: none}
    secrets:
      test-secret-variables: ${{ secrets.LINES }}
  again:
    needs: wheels
    if: ${{ !cancelled() && needs.wheels.result == 'success' }}
    uses: torchship/actions/.github/workflows/test.yml@v1
    permissions:
      contents: read
    with:
      settings: test-shards = [{ name = "plain" }]
    secrets:
      test-secret-variables: ${{ secrets.LINES }}
"""
SETUP = """
import os
from setuptools import setup
assert "CREDIT" not in os.environ
setup(name="demo", version="1.0", py_modules=["demo"])
"""
CONFIG = """
torch-channel = "release"
test-command = "run.sh"
test-requirements-files = ["requirements.txt"]
test-cache-variables = ["HF_HOME"]
test-keep-files = ["results.json", ".seen"]
test-shards = [{ name = "old", requirements = ["dep==1.0"] }]
"""
RUN = """
echo "the token is ${CREDIT-unset}"
[ -z "${CREDIT-}" ] || echo "$CREDIT" > "$HF_HOME/token"
ls "$HF_HOME" > .seen
echo weights > "$HF_HOME/model"
python -c "import importlib.metadata as m; print(m.version('dep'))" > results.json
"""


@pytest.mark.slow
def test_both_workflows_give_a_suite_its_packages_secrets_and_data(ci):
    ci.index.add(make_torch(ci.index.scratch, "2.12.0+cpu"), "release")
    files = {"setup.py": SETUP, "demo.py": "", "torchship.toml": CONFIG, "run.sh": RUN}
    library = ci.repository(files={**files, ".github/workflows/caller.yml": CALLER})
    for version in ("1.0", "2.0"):
        make_wheel(library.path / "deps", "dep", version)
    library.commit({"requirements.txt": "--find-links deps\ndep>=2\n"})

    def kept(run, name):
        found = (path for each in run.artifacts.values() for path in each.glob(f"files/*/{name}"))
        return {path.parent.name: path.read_text().split() for path in found}

    def data(run, step):
        return [call for call in run.calls(f"actions/cache/{step}") if "test-data" in call["key"]]

    first = ci.run(library, secrets={"LINES": f"CREDIT={TOKEN}"})
    assert first.log.count("the token is ***") >= 2 and TOKEN not in first.log + first.summary()
    assert kept(first, "results.json") == {"old": ["1.0"], "plain": ["2.0"]}
    assert kept(first, ".seen") == {"old": ["token"], "plain": ["token"]}
    assert len(data(first, "save")) == 2

    fork = ci.run(library, secrets={"LINES": "CREDIT="})
    assert fork.log.count("the token is unset") >= 2
    assert kept(fork, ".seen") == {"old": ["model"], "plain": ["model"]}
    assert not data(fork, "save")
