"""A conda channel that lists packages and holds none, for plans."""

import json
import re

from support.servers import Reply

PYTHONS = (*(f"3.{minor}" for minor in range(8, 16)), "3.13t", "3.14t", "3.15t")
CUDAS = ("12.6", "12.8", "12.9", "13.0", "13.2", "14.0")


def record(name, version, build="0", depends=()):
    fields = {"name": name, "version": version, "build": build, "build_number": 0}
    return {f"{name}-{version}-{build}.conda": {**fields, "depends": list(depends)}}


def python(version, **more):
    build = f"h0_0_cp{version.replace('.', '')}"
    return record("python", f"{version.rstrip('t')}.4", build, **more)


def cuda(version):
    return record("cuda-nvcc-impl", f"{version}.1")


class Listing:
    """A handler for `serve`. Each platform has the same packages."""

    def __init__(self):
        self.offer()

    def offer(self, pythons=PYTHONS, cudas=CUDAS):
        self.records = {}
        for each in (*map(python, pythons), *map(cuda, cudas)):
            self.records |= each

    def __call__(self, request):
        if not (found := re.fullmatch(r"/([\w-]+)/repodata\.json", request.path)):
            return Reply(404)
        listed = {} if found[1] == "noarch" else self.records
        body = json.dumps({"info": {"subdir": found[1]}, "packages.conda": listed})
        return Reply(200, body, {"Cache-Control": "no-cache"})
