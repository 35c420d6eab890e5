"""Gives act a real container: rootless podman with runc, laid out as on GitHub.

    @pytest.mark.ci(prepare=act_image.prepare, users=True)
    def test_in_a_container(ci):
        with Podman(ci, library) as podman:
            act.push(ci, library, podman.env)    # the caller passes IMAGE and OPTIONS

podman gets a user namespace with no user of the host in it, so it can change no cgroup. It shares
the test's network, which is loopback alone.
"""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from support import act_image, step_indexes

IMAGE = "localhost/bare:1"
# GitHub's runner owns the workspace and the home, and the job is root.
RUNNER = 1001
HOME = "/github/home"
OPTIONS = f"-v {HOME} -v /run/shared/store:/stand-in/store -v /run/shared/github:/stand-in/github"
_FIRST_ID = 50000
# apt drops to the group 65534.
_IDS = f"0 {_FIRST_ID} 2000\n65534 {_FIRST_ID + 2000} 1\n"

_CONTAINERS_CONF = """
[containers]
netns = "host"
default_ulimits = []
default_sysctls = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
# Every step syncs this state many times, so it is in memory.
static_dir = "/run/podman/state"
"""
_GIT_CONFIG = """
[safe]
directory = /stand-in/github/{name}/.git
[uploadpack]
allowAnySHA1InWant = true
[url "file:///stand-in/github/"]
insteadOf = https://github.com/
"""
# The test's folder is private, so the parts that jobs need get a second path.
_SHARE = """
mount -t tmpfs -o mode=1777 tmpfs /run
for name in store github; do
    mkdir -p /run/shared/$name
    mount --bind "$1/$name" /run/shared/$name
done
shift
exec "$@"
"""
_AWAIT_IDS = 'echo; read -r _; exec "$@"'


class Podman:
    """A context manager. The image's workspace is at the path of `repository`, as act wants it."""

    def __init__(self, ci, repository):
        self.ci, self.repository = ci, repository

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="podman-", dir="/tmp"))
        self.socket = self.folder / "socket"
        self.env = {"DOCKER_HOST": f"unix://{self.socket}"}
        self.service = None
        try:
            self._share_with_jobs()
            self._write_image()
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.service:
            # podman is the first process of its namespace, so the containers end with it.
            self.service.kill()
            self.service.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _share_with_jobs(self):
        act_image.offer(self.ci.index)
        self.ci.store.chmod(0o777)
        calls = self.ci.store / f"calls-{self.ci.runs + 1}.jsonl"
        calls.touch()
        calls.chmod(0o666)

    def _write_image(self):
        packages = f"http://127.0.0.1:{step_indexes.PORT}/debian"
        texts = {
            "etc/apt/sources.list": f"deb [trusted=yes] {packages} ./",
            "etc/dpkg/dpkg.cfg.d/no-sync": "force-unsafe-io\n",
            "etc/gitconfig": _GIT_CONFIG.format(name=self.repository.name),
        }
        with (
            tarfile.open(act_image.DEBIAN / "image.tar") as bare,
            tarfile.open(self.folder / "image.tar", "w") as image,
        ):
            for entry in bare:
                if not entry.name.startswith(("./etc/apt/sources.list", "./dev/")):
                    image.addfile(entry, bare.extractfile(entry) if entry.isreg() else None)
            for name, text in texts.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text.encode())
                image.addfile(entry, io.BytesIO(text.encode()))
            # A new volume gets the owner of the folder that it covers.
            for path in (HOME, str(self.repository.path)):
                entry = tarfile.TarInfo(path.lstrip("/"))
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                entry.uid = entry.gid = RUNNER
                image.addfile(entry)

    def _start(self):
        (self.folder / "containers.conf").write_text(_CONTAINERS_CONF)
        os.chown(self.folder, _FIRST_ID, _FIRST_ID)
        in_jobs = {
            **self.ci.index.variables,
            "HOME": HOME,
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "STAND_IN_PYTHON": "python3",
            "STAND_IN_STORE": "/stand-in/store",
        }
        changes = " ".join(f"--change='ENV {name}={value}'" for name, value in in_jobs.items())
        serve = f"mkdir -m 700 /run/podman && podman import {changes} image.tar {IMAGE} && "
        serve += f"exec podman system service --time=0 unix://{self.socket}"
        command = ["unshare", "--mount", "sh", "-ec", _SHARE, "-", self.ci.folder]
        command += ["unshare", "--user", "--keep-caps", "sh", "-c", _AWAIT_IDS, "-"]
        command += ["setpriv", "--reuid=0", "--regid=0", "--clear-groups", "--pdeathsig=KILL"]
        command += ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
        variables = {
            "CONTAINERS_CONF": self.folder / "containers.conf",
            "HOME": self.folder,
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "STORAGE_DRIVER": "overlay",
            "XDG_RUNTIME_DIR": "/run/podman",
            # What podman sets once it has made such a namespace itself, from /etc/subuid.
            "_CONTAINERS_USERNS_CONFIGURED": "done",
            "_CONTAINERS_ROOTLESS_UID": str(_FIRST_ID),
            "_CONTAINERS_ROOTLESS_GID": str(_FIRST_ID),
        }
        log = self.ci.folder / "podman.log"
        with log.open("w") as errors:
            self.service = subprocess.Popen(
                [*command, "sh", "-c", serve],
                cwd=self.folder,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )
        assert self.service.stdout.readline(), log.read_text()
        for kind in ("uid", "gid"):
            Path(f"/proc/{self.service.pid}/{kind}_map").write_text(_IDS)
        self.service.stdin.write(b"\n")
        while not self.socket.exists():
            assert self.service.poll() is None, log.read_text()
            time.sleep(0.1)
