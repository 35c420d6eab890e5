"""A real `conda`, for scripts that call it.

It has an environment of its own, so that its needs never limit the user's Python or packages.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from torchship.core import cache, files
from torchship.environment import conda
from torchship.environment.channels import address
from torchship.environment.prefix import Environment
from torchship.environment.spec import DEFAULT_CHANNEL


def provide(environment: Environment, channels: Sequence[str]) -> dict[str, str]:
    """Put `conda` among the environment's programs, and return the variables it needs."""
    channels = [address(each) for each in channels or (DEFAULT_CHANNEL,)]
    root = cache.CONDA.folder() / f"tool-{files.fingerprint(channels)}"
    with files.locked(str(root)):
        if not (root / ".condarc").exists():
            conda.install(conda.solve(["conda"]), root, afresh=True)
            config = {
                "channels": channels,
                "envs_dirs": [str(cache.ENVIRONMENTS.folder())],
                "pkgs_dirs": [str(root / "pkgs")],
                "register_envs": False,
                "notify_outdated_conda": False,
                "number_channel_notices": 0,
                "always_yes": True,
            }
            # "final" keeps the user's own .condarc from adding `defaults`.
            lines = [f"{key}: {json.dumps(value)}  #!final\n" for key, value in config.items()]
            files.write_text(root / ".condarc", "".join(lines))
    link = environment.state_dir / "bin" / "conda"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(root / "bin" / "conda")
    return {"CONDA": str(root), "CONDA_EXE": str(root / "bin" / "conda"), "CONDA_SHLVL": "1"}
