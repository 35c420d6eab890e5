import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from support import projects
from torchship.adopt.commands import InitOptions
from torchship.adopt.init import init
from torchship.cli import registry
from torchship.core import binding, config, variables
from torchship.core.options import declared


@dataclass
class Adopted:
    folder: Path
    settings: dict
    left: str
    steps: str
    ledger: dict

    def jobs(self, workflow="wheels.yml"):
        return yaml.safe_load((self.folder / ".github/workflows" / workflow).read_text())["jobs"]


def as_saved(content):
    return content if isinstance(content, str | bytes) else json.dumps(content)


def check_as_the_commands_do(found):
    commands = list(registry.commands().values())
    config.check_keys(found, commands)
    given = binding.Given({}, {})
    for name in ("wheels", "build-docs"):
        for each in declared(registry.commands()[name].options):
            if each.name in found.table:
                binding.read_option(each, name, given, found)
    for name in (*found.table.get("environment", ()), *found.table.get("test-environment", ())):
        variables.require_name(name)


@pytest.fixture
def adopt(tmp_path):
    """Runs init in this process, on new files, and requires a config that the commands accept.

    Content that is no text is written as JSON, which is YAML too.
    """

    def run(files, workflows=(), subfolder="", **options):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        old = {f".github/workflows/old-{n}.yml": each for n, each in enumerate(workflows, 1)}
        usual = {"pyproject.toml": '[project]\nname = "demo"\nversion = "1"\n'}
        contents = {name: as_saved(each) for name, each in (usual | files | old).items()}
        projects.write(folder, contents)
        if subfolder:
            projects.committed(folder)
        outputs = init(InitOptions(directory=folder / subfolder, **options))
        check_as_the_commands_do(found := config.load(folder / subfolder))
        left, steps = ("\n".join(outputs[key]) for key in ("not-carried", "next-steps"))
        ledger = {(each["workflow"], each["job"]): each for each in outputs["jobs"]}
        assert len(ledger) == len(outputs["jobs"])
        left = "\n".join(
            filter(None, [left, *(e for job in ledger.values() for e in job["reasons"])])
        )
        return Adopted(folder, dict(found.table), left, steps, ledger)

    return run
