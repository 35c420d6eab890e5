"""The setup-conda and exec commands."""

from __future__ import annotations

import shlex
from pathlib import Path

from torchship.core import files, github, process, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs, only_one
from torchship.environment import activation, create, environment_file, lock, prefix
from torchship.environment.commands import ExecOptions, SetupOptions
from torchship.environment.lock import Lock
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Compiler


def _spec(options: SetupOptions, replay: Lock | None) -> Spec:
    compiler = only_one(options.compiler, "compiler") or (replay.compiler if replay else Compiler())
    python = only_one(options.python_version, "python-version")
    spec = create.with_options(Spec(python=python, compiler=compiler), options)
    if python or replay or "python" in map(package_name, spec.packages):
        return spec
    return create.with_options(Spec(python=prefix.host_python(), compiler=compiler), options)


def _place(options: SetupOptions) -> Path:
    name = options.name
    if not name and not options.prefix and options.environment_file:
        name = environment_file.read(options.environment_file).name
    if not options.prefix:
        return prefix.named(name or prefix.DEFAULT_NAME).resolve()
    folder = prefix.chosen(options) or options.prefix
    if name:
        link = prefix.named(name)
        if link.exists() and not link.is_symlink() and link != folder:
            raise BadInputError(f"The name {name!r} belongs to {link}.", fix="Choose another name.")
        if link != folder:
            link.unlink(missing_ok=True)
            link.symlink_to(folder)
    return folder


def setup_conda(options: SetupOptions) -> Outputs:
    replay = (
        lock.read(options.lock_file) if options.lock_file and options.lock_file.exists() else None
    )
    spec = _spec(options, replay)
    folder = _place(options)
    reused = create.is_current(spec, folder, replay)
    with report.stage("Environment"):
        environment = create.ensure(spec, folder, replay)
    made = create.snapshot(environment)
    assert made is not None
    if not reused:
        made.write(environment.lock_file)
    if options.lock_file and not replay:
        made.write(options.lock_file)
    script = activation.script_path(environment.state_dir)
    if not github.active():
        report.show(f". {shlex.quote(str(script))}")
    elif options.activate:
        activation.export_to_later_steps(folder, environment.state_dir, environment.variables())
    python = made.package("python")
    return {
        "prefix": folder,
        "python": environment.python,
        "python-version": python.version if python else "",
        "lock-file": (options.lock_file or environment.lock_file).absolute(),
        "activation-script": script,
        "cache-key": files.fingerprint(spec.fingerprint, folder, replay and replay.fingerprint),
        "reused": reused,
    }


def execute(options: ExecOptions) -> Outputs:
    process.replace(options.command, prefix.find(options).variables())
