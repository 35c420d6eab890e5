"""The setup-conda command."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from torchship import platforms
from torchship.core import files, github, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.environment import activation, environment_file, lock, prefix
from torchship.environment.commands import PrefixOptions, SetupOptions
from torchship.environment.lock import Lock
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Compiler, Platform
from torchship.provision import Needs, is_current, provision, snapshot
from torchship.pytorch.commands import OFFICIAL_INDEX, TorchOptions


def _spec(options: SetupOptions, platform: Platform, replay: Lock | None) -> Spec:
    compiler = options.axes.one_compiler or (replay.compiler if replay else Compiler())
    base = Spec(python=options.axes.one_python, platform=platform, compiler=compiler.on(platform))
    spec = environment_file.with_options(base, options.conda)
    if base.python or replay or "python" in map(package_name, spec.packages):
        return spec
    return environment_file.with_options(replace(base, python=prefix.host_python()), options.conda)


def _place(options: PrefixOptions, file: Path | None, platform: Platform) -> Path:
    name = options.name
    if not name and not options.prefix and file:
        name = environment_file.read(file, platform).name
    if not options.prefix:
        return prefix.named(name or prefix.DEFAULT_NAME).resolve()
    folder = prefix.chosen(options) or options.prefix
    if name:
        link = prefix.named(name)
        is_link = link.resolve() != link.parent.resolve() / link.name
        movable = is_link and prefix.Environment(link).state_dir.is_dir()
        if link.exists() and not movable and link.resolve() != folder.resolve():
            raise BadInputError(f"The name {name!r} belongs to {link}.", fix="Choose another name.")
        if link != folder:
            link.unlink(missing_ok=True)
            # Windows links only to a folder that is there.
            folder.mkdir(parents=True, exist_ok=True)
            platforms.host().link(link, folder)
    return folder


def setup_conda(options: SetupOptions) -> Outputs:
    lock_file = options.conda.lock_file
    replay = lock.read(lock_file) if lock_file and lock_file.exists() else None
    spec = _spec(options, Platform.host(), replay)
    folder = _place(options.place, options.conda.environment_file, spec.platform)
    reused = is_current(spec, folder, replay)
    # The pip section may need a companion of a torch that install-pytorch has put there.
    index = os.environ.get("TORCHSHIP_TORCH_INDEX_URL") or OFFICIAL_INDEX
    sources = TorchOptions(torch_index_url=index)
    before = prefix.Environment(folder).installed() if reused else {}
    with provision(Needs(spec=spec, sources=sources, prefix=folder, replay=replay)) as environment:
        made = snapshot(environment)
    assert made is not None
    if not reused or before != environment.installed():
        made.write(environment.lock_file)
    if lock_file and not replay:
        made.write(lock_file)
    script = platforms.host().activation_script(environment.state_dir)
    if not github.active():
        report.show(platforms.host().activation_command(environment.state_dir))
    elif options.activate:
        activation.export_to_later_steps(folder, environment.state_dir, environment.variables())
    python = made.package("python")
    return {
        "prefix": folder,
        "python": environment.python,
        "python-version": python.version if python else "",
        "lock-file": (lock_file or environment.lock_file).absolute(),
        "activation-script": script,
        "cache-key": files.fingerprint(spec.fingerprint, folder, replay and replay.fingerprint),
        "reused": reused,
    }
