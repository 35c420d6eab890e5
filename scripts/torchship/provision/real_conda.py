"""A real `conda`, for scripts that call it.

It has an environment of its own, so that its needs never limit the user's Python or packages.
That one lies inside the user's, so that what a script does to `base` reaches no other build.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files
from torchship.environment import conda
from torchship.environment.channels import MIRROR_VARIABLE, address
from torchship.environment.guest import conda_channels
from torchship.environment.prefix import Environment
from torchship.environment.spec import DEFAULT_CHANNEL, Spec


def provide(environment: Environment, spec: Spec) -> dict[str, str]:
    """Put `conda` among the environment's programs, and return the variables it needs."""
    channels = [address(each) for each in spec.channels or (DEFAULT_CHANNEL,)]
    default = address(DEFAULT_CHANNEL)
    root = environment.state_dir / f"conda-{files.fingerprint(channels, default)[:8]}"
    with files.locked(str(root)):
        if not (root / ".condarc").exists():
            conda.install(conda.solve(["conda"], spec.platform), root, afresh=True)
            config = {
                "channels": channels,
                "envs_dirs": [str(cache.ENVIRONMENTS.folder())],
                "pkgs_dirs": [
                    str(cache.CONDA.folder(f"tool-packages-{files.fingerprint(channels)}"))
                ],
                "always_copy": True,
                "register_envs": False,
                "notify_outdated_conda": False,
                "number_channel_notices": 0,
                "always_yes": True,
            }
            if os.environ.get(MIRROR_VARIABLE):
                # Scripts say `-c conda-forge`, which must lead to the mirror too.
                config["custom_multichannels"] = {DEFAULT_CHANNEL: [default]}
            # "final" keeps the user's own .condarc from adding `defaults`.
            lines = [f"{key}: {json.dumps(value)}  #!final\n" for key, value in config.items()]
            files.write_text(root / ".condarc", "".join(lines))
        files.write_text(root / conda_channels.CHANNELS_FILE, json.dumps(channels))
        hook = Path(conda_channels.__file__).read_text()
        files.write_text(Environment(root).site_packages / "sitecustomize.py", hook)
    folder = platforms.host().programs(environment.state_dir)
    folder.mkdir(exist_ok=True)
    program = platforms.host().link_program(folder, root, "conda")
    return {"CONDA": str(root), "CONDA_EXE": str(program), "CONDA_SHLVL": "1"}
