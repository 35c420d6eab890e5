"""Runs each test that takes the `ci` fixture in a network namespace that has only loopback.

Its jobs think that they are on GitHub, so they must have no way out. Such a test is collected as
usual and then run by a second pytest inside the namespace, where all its fixtures start too. What
needs the network is done first, outside:

    @pytest.mark.ci(packages=["sphinx"], conda=["--compiler clang"], prepare=function)

With `users=True` the namespace has more users than one. Without root, they come from /etc/subuid.
"""

import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys

import pytest

from support import DEV_DIR, ROOT, github_js, step_indexes

INSIDE = "CI_TEST_INSIDE_NAMESPACE"
BUILD_TOOLS = ["build", "hatchling", "ninja", "numpy", "pip", "pytest", "setuptools", "wheel"]


def assert_isolated():
    with open("/proc/net/route") as routes:
        assert os.environ.get(INSIDE) and len(routes.readlines()) <= 1, "ci needs the namespace"


def _bring_loopback_up():
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "ci(packages, conda, prepare, users): Python packages and setup-conda's arguments to "
        "mirror, and a function to call, before the test loses the network; whether it needs "
        "more users than one",
    )
    if os.environ.get(INSIDE):
        _bring_loopback_up()


@functools.cache
def _fill_caches():
    lines = (ROOT / "scripts/locks/commands.txt").read_text().splitlines()
    for command in {lock: command for command, lock in map(str.split, lines)}.values():
        subprocess.run([ROOT / "scripts/run", command, "--help"], check=True, capture_output=True)
    step_indexes.mirror([*step_indexes.torch_requirements(), *BUILD_TOOLS])
    step_indexes.mirror_conda([])
    step_indexes.nightly_torch()
    github_js.bundle("storage")


class InNamespace(pytest.Item):
    def runtest(self):
        _fill_caches()
        for marker in self.iter_markers("ci"):
            step_indexes.mirror(marker.kwargs.get("packages", []))
            for arguments in marker.kwargs.get("conda", []):
                step_indexes.mirror_conda(arguments.split())
            marker.kwargs.get("prepare", lambda: None)()
        command = ["unshare", "--net"]
        if os.geteuid() != 0:
            command.append("--map-root-user")
            if any(marker.kwargs.get("users") for marker in self.iter_markers("ci")):
                command.append("--map-auto")
        command += [sys.executable, "-m", "pytest", "-q", "-m", "", "--no-header"]
        command += ["-p", "no:cacheprovider", "-p", "no:xdist", "--show-capture=all", self.nodeid]
        variables = {**os.environ, INSIDE: "1", "TORCHSHIP_DEV_DIR": str(DEV_DIR)}
        variables = {n: v for n, v in variables.items() if not n.startswith("PYTEST_")}
        finished = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        if finished.returncode or "1 passed" not in finished.stdout:
            pytest.fail(finished.stdout + finished.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, None, self.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for position, item in enumerate(items):
        if "ci" in getattr(item, "fixturenames", ()) and not os.environ.get(INSIDE):
            items[position] = outer = InNamespace.from_parent(item.parent, name=item.name)
            outer.own_markers.extend(item.own_markers)
            outer.keywords.update({marker.name: marker for marker in item.own_markers})
