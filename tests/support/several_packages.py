"""A repository of two packages, of which the first by name requires the second."""

BACKEND = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
WORKSPACE = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
# A wheel of this run has a build record, which one that uv builds from the folder lacks.
CHECK = """\
from importlib.metadata import files
assert any("torchship" in each.name for each in files("tsdemo-core")), files("tsdemo-core")
"""


def package(name, requires=(), config=""):
    project = f'[project]\nname = "tsdemo-{name}"\nversion = "1.1"\ndependencies = {[*requires]}\n'
    own = f'[tool.torchship]\ncompiler = "none"\nbuild-once = ["pure"]\n{config}\n'
    return {
        f"packages/{name}/pyproject.toml": BACKEND + project + own,
        f"packages/{name}/tsdemo_{name}/__init__.py": "",
    }


def files(root=WORKSPACE, config=""):
    return {
        "pyproject.toml": root,
        **package("core"),
        **package("addon", ["tsdemo-core==1.1"], f'smoke-test-script = "check.py"\n{config}'),
        "packages/addon/check.py": CHECK,
    }
