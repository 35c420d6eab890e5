"""One job asks the backend with the secret, and another plans from its answer."""

from support.torch_index import TorchIndex

SETUP = """
import os, pathlib
from setuptools import setup
setup(name="demo", version=pathlib.Path(os.environ["TORCHSHIP_SECRET_FILE"]).read_text()[4:9])
"""


def test_the_plan_needs_no_secret_once_the_backend_has_answered(torchship, serve, tmp_path):
    index = TorchIndex(tmp_path / "index")
    index.add_torch("2.13.0+cpu")
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/setup.py").write_text(SETUP)
    plan = ["generate-matrix", "demo", "--python-version=3.11", "--json", "--torch-sources=index"]
    plan += ["--torch-index-url", serve(index).url]

    asked = torchship(*plan, "--only-backend-answer", env={"TORCHSHIP_BUILD_SECRET": "key-4.5.6"})
    planned = torchship(*plan, "--backend-answer=demo==4.5.6")

    assert asked.json["backend-answer"] == "demo==4.5.6"
    assert (planned.json["name"], planned.json["version"]) == ("demo", "4.5.6")
    assert "backend is asked" not in planned.stderr
    assert "NAME==VERSION" in torchship(*plan, "--backend-answer=demo", expect=2).stderr
