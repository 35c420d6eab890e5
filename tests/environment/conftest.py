import hashlib
import io
import json
import tarfile
import uuid

import pytest

from support import servers


class Channel:
    """A conda channel on loopback. `faults` are answers to give before a package's real one."""

    def __init__(self, root, serve):
        self.root, self.faults, self._records = root, [], {}
        self._files = servers.folder(root)
        self.server = serve(self._handle)
        self.url = f"{self.server.url}/channel"

    def _handle(self, request):
        reply = self._files(request)
        if request.path.endswith(".tar.bz2") and self.faults:
            fault = self.faults.pop(0)
            return (
                servers.Reply(200, reply.body, cut_after=20)
                if fault == "cut"
                else servers.Reply(fault)
            )
        return reply

    def add(self, name, version="1.0", files=None):
        # A build of its own keeps the package out of reach of other tests' caches.
        index = {"name": name, "version": version, "build": uuid.uuid4().hex[:8], "build_number": 0}
        index |= {"subdir": "noarch", "noarch": "generic", "depends": []}
        files = files or {f"share/{name}": version}
        paths = [
            {"_path": path, "path_type": "hardlink", "size_in_bytes": len(text),
             "sha256": hashlib.sha256(text.encode()).hexdigest()}
            for path, text in files.items()
        ]  # fmt: skip
        info = {"info/index.json": index, "info/paths.json": {"paths": paths, "paths_version": 1}}
        archive = self.root / "channel/noarch" / f"{name}-{version}-{index['build']}.tar.bz2"
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:bz2") as tar:
            for path, text in {**files, **{k: json.dumps(v) for k, v in info.items()}}.items():
                member = tarfile.TarInfo(path)
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        self._records[archive.name] = {**index, "sha256": digest, "size": archive.stat().st_size}
        (archive.parent / "repodata.json").write_text(json.dumps({"packages": self._records}))
        return archive


@pytest.fixture
def channel(tmp_path_factory, serve):
    return Channel(tmp_path_factory.mktemp("conda"), serve)


@pytest.fixture
def setup(torchship, tmp_path):
    """setup-conda into `env`, with no compiler."""

    def run(*arguments, prefix="env", **options):
        base = ["--prefix", tmp_path / prefix, "--compiler=none", "--python-version=3.11"]
        return torchship("setup-conda", "--json", *base, *arguments, **options)

    return run
