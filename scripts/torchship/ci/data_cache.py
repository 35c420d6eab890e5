"""The key under which GitHub's cache holds a test job's data."""

from __future__ import annotations

import platform

from torchship.ci.carry import level_of
from torchship.ci.commands import TestCacheOptions
from torchship.core import changes, files
from torchship.core.options import Outputs
from torchship.core.variables import require_name
from torchship.model.row import Row, fields_of, legal


def plan_test_cache(options: TestCacheOptions) -> Outputs:
    """A shard's Pythons and torches share one key, since they need the same data."""
    tests, fields = options.tests, fields_of(options.cell)
    if options.cell:
        row = Row.from_json(fields)
        for check in (each for each in row.checks if each.cell == row.cell):
            tests = changes.applied(tests, check.settings, options.directory)
    names = sorted(tests.test_cache_variables)
    for name in names:
        require_name(name)
    if not (names and tests.test_cache_dir) or level_of(options.cache, options.cell) == "none":
        return {"key": "", "path": ""}
    parts = [options.name, fields.get("project_name"), tests.shards.shard or fields.get("shard")]
    readable = legal("-".join(str(part) for part in parts if part))[:200]
    exact = files.fingerprint(parts, names, options.directory, platform.system())[:8]
    return {
        "key": f"torchship-test-data/{readable}/{exact}/",
        "path": "\n".join(str(tests.test_cache_dir.absolute() / name) for name in names),
    }
