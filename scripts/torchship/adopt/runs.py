"""One run of an old job, and what it does."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from torchship.adopt import installs
from torchship.adopt.migration import table
from torchship.adopt.old_workflows import WorkflowJob

_HOSTED = {
    r"ubuntu-(latest|\d\d\.04)": "linux-x86_64",
    r"ubuntu-\d\d\.04-arm": "linux-aarch64",
    r"macos-(latest|1[4-9]|2\d)": "macos-arm64",
    r"windows-(latest|20\d\d)": "windows-x86_64",
}
_GPU = re.compile(r"gpu|cuda|nvidia|\b([ahvb][12]00|a10g?|t4|l4|l40s?|g[456]\w*)\b")
_OTHER_DEVICE = re.compile(r"rocm|amd\b|mi\d{3}|intel|ascend|gaudi|(?<![a-z])([xnth]pu|mps)")
SECRET = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")


@dataclass
class Run:
    """One leg of a job.

    `does` gives the occasions of each thing that it does. `platform` is empty on a runner that is
    not GitHub's own. Versions are empty where the job names none. `checks` run beside the tests,
    and `paired` are the packages that go with this leg's torch.
    """

    job: WorkflowJob
    runner: str
    occasions: set[str]
    python: str = ""
    newest_python: bool = False
    torch: str = ""
    variant: str = ""
    compiler: str = ""
    does: dict[str, set[str]] = field(default_factory=dict)
    needs: installs.Installs = field(default_factory=installs.Installs)
    tests: list[str] = field(default_factory=list)
    tests_on_requests: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    paired: list[str] = field(default_factory=list)
    test_variables: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    pypi_secret: str = ""
    coverage_step: dict[str, Any] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    @property
    def platform(self) -> str:
        label = self.runner.lower()
        return next((name for form, name in _HOSTED.items() if re.fullmatch(form, label)), "")

    @property
    def on_other_device(self) -> bool:
        container = self.job.body.get("container") or ""
        named = f"{self.runner} {table(container).get('image', container)}"
        return not self.platform and bool(_OTHER_DEVICE.search(named.lower()))

    @property
    def on_gpu(self) -> bool:
        named = not self.platform and _GPU.search(self.runner.lower().replace("_", "-"))
        return bool(named) or "--gpus" in str(self.job.body.get("container"))

    @property
    def on_cpu(self) -> bool:
        return not (self.on_gpu or self.on_other_device)

    @property
    def environment(self) -> str:
        """The GitHub environment whose rules guard it."""
        given = self.job.body.get("environment") or ""
        return str(table(given).get("name", given))

    @property
    def is_for_wheels(self) -> bool:
        """Whether its work is that of wheels.yml. A wheel may also be built only for the docs."""
        builds = self.did("wheel", "sdist") and not self.did("docs")
        return builds or self.did("tests", "pypi", "release", "test-infra")

    def did(self, *things: str) -> bool:
        return bool(self.does.keys() & set(things))
