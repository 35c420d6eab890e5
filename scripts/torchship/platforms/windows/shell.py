"""Running a user's commands, and activating an environment, on Windows.

Commands are bash's, so that one setting serves all systems. Git for Windows brings that bash.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from torchship.core import files, process
from torchship.core.errors import BadInputError
from torchship.core.variables import PROJECT
from torchship.platforms.common import posix
from torchship.platforms.interfaces import Activation, Variables

# Git's tools go before Windows' own `find` and `sort`, but its `link` must not hide MSVC's.
_PRELUDE = (
    "PATH=/usr/bin:$PATH; "
    '[ -z "${VCTOOLSINSTALLDIR:-}" ] || '
    'PATH=$(cd "$VCTOOLSINSTALLDIR" && pwd)/bin/Hostx64/x64:$PATH; '
)
_PLAIN = re.compile(rf"""(?:[\w ./:=@+,-]|{PROJECT}|'[^'\n]*'|"[^"$`\\\n]*")+""")
_DUMP = "import json, os; print(json.dumps(dict(os.environ)))"
_BATCH = (".bat", ".cmd")
_OUR_HOOK = "torchship.bat"
_LOCAL = "TORCHSHIP_BATCH_"


def find_bash() -> Path | None:
    """The `bash` on PATH may be WSL's, which runs in another system."""
    git = shutil.which("git")
    homes = [*(Path(git).parents[1:3] if git else ()), Path(os.getenv("PROGRAMFILES", ""), "Git")]
    return next(filter(Path.is_file, (home / "usr/bin/bash.exe" for home in homes)), None)


def _in_bash(text: str, what: str) -> list[str]:
    if not (bash := find_bash()):
        raise BadInputError(
            f"{what} needs bash, and this machine has no Git for Windows.",
            fix="Install it with `winget install Git.Git`, or use a .py, .bat or .ps1 script.",
        )
    # That bash splits its command line by rules of its own, so it gets nothing that they treat.
    escaped = re.sub(rb"[^\w ./=:-]", lambda c: b"\\x%02x" % c[0][0], (_PRELUDE + text).encode())
    return [str(bash), *posix.STRICT, "-c", f"eval $'{escaped.decode()}'"]


def _plain_words(command: str, project: Path | None, variables: Variables) -> list[str]:
    """The words of a command that only starts a program. bash would take its /flags for paths."""
    if not _PLAIN.fullmatch(command.strip()):
        return []
    words = shlex.split(command)
    if project:
        words = [re.sub(PROJECT, lambda _: project.as_posix(), word) for word in words]
    folders = variables.get("PATH", "").split(os.pathsep)
    if find_bash():
        own = variables.get("VIRTUAL_ENV") or variables.get("CONDA_PREFIX")
        folders = [each for each in folders if own and Path(each).is_relative_to(own)]
    return words if process.windows_program(words[0], folders) else []


def shell(
    command: str, project: Path | None = None, variables: Variables | None = None
) -> list[str]:
    text = posix.with_project(command, project) if project else command
    return _plain_words(command, project, variables or os.environ) or _in_bash(text, "This command")


def script(path: Path) -> list[str]:
    if path.suffix.lower() in _BATCH:
        return [str(path)]
    if path.suffix.lower() == ".ps1":
        flags = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")
        return [shutil.which("pwsh") or "powershell", *flags, str(path)]
    return _in_bash(shlex.join(["exec", "bash", *posix.STRICT, path.as_posix()]), path.name)


def _listed(finished: process.Finished, what: str) -> dict[str, str]:
    if not finished.check(what, error=BadInputError).stdout.strip():
        raise BadInputError(f"{what} ends the shell.", fix="Take its `exit` out.")
    left: dict[str, str] = json.loads(finished.stdout.strip().splitlines()[-1])
    own = (*posix.SHELLS_OWN, "PROMPT")
    return {n: v for n, v in left.items() if n not in own and not n.startswith((_LOCAL, "="))}


def after_batch(
    paths: Sequence[Path], variables: Variables, what: str, words: str = "", cwd: Path | None = None
) -> dict[str, str]:
    """The variables, as these batch files leave them. Each gets `words`, which cmd.exe reads."""
    # In variables, paths need no quoting and no code page.
    named = {f"{_LOCAL}{number}": str(path) for number, path in enumerate(paths)}
    lines = ["@echo off"]
    for name in named:
        lines += [f'call "%{name}%" {words} 1>&2', "if errorlevel 1 exit /b 1", "@echo off"]
    lines.append(f'"%{_LOCAL}PYTHON%" -I -c "{_DUMP}"')
    with files.temporary("torchship-") as folder:
        _write_batch(folder / "read.bat", lines)
        env = {**variables, **named, f"{_LOCAL}PYTHON": sys.executable}
        argv = [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c", "call", str(folder / "read.bat")]
        return _listed(process.capture(argv, env=env, cwd=cwd), what)


def _package_hooks(prefix: Path) -> list[Path]:
    return sorted(p for p in prefix.glob("etc/conda/activate.d/*.bat") if p.name != _OUR_HOOK)


def after_hooks(prefix: Path, variables: dict[str, str]) -> dict[str, str]:
    hooks = _package_hooks(prefix)
    what = "A conda package's activation script"
    return after_batch(hooks, variables, what) if hooks else variables


def after_script(path: Path, variables: Variables, cwd: Path, what: str) -> dict[str, str]:
    if path.suffix.lower() in _BATCH:
        return after_batch([path], variables, what, cwd=cwd)
    dump = shlex.join([Path(sys.executable).as_posix(), "-I", "-c", _DUMP])
    # What the prelude put on PATH is for bash alone.
    text = (
        f"ours=${{PATH%%/usr/bin:*}}/usr/bin:; . {shlex.quote(path.as_posix())} >&2; "
        f'PATH=${{PATH/"$ours"/}} exec {dump}'
    )
    return _listed(process.capture(_in_bash(text, what), cwd=cwd, env=variables), what)


def _write_batch(path: Path, lines: Sequence[str]) -> None:
    files.write_text(path, "".join(f"{line}\r\n" for line in lines))


def _literal(text: object) -> str:
    return re.sub(r'[\^&|<>()"]', r"^\g<0>", str(text)).replace("%", "%%")


def _sets(variables: Variables) -> list[str]:
    """The batch lines that set these variables.

    cmd.exe has no way to write a line end in a value.
    """
    return [f"@set {n}={_literal(v)}" for n, v in variables.items() if not re.search("[\r\n]", v)]


def _in_utf8(lines: Sequence[str]) -> list[str]:
    return [*([] if "".join(lines).isascii() else ["@chcp 65001 >nul"]), *lines]


def activation_command(state_dir: Path) -> str:
    return f'call "{state_dir / "activate.bat"}"'


def write_activation(activation: Activation) -> None:
    """Write the activation scripts for bash, and the same for cmd.exe."""
    posix.write_activation(activation, lambda path: re.sub(r"^(\w):", r"/\1", path.as_posix()))
    prefix, own = activation.prefix, _sets(activation.own)
    folders = os.pathsep.join(map(str, activation.folders)).replace("%", "%%")
    hooks = (str(hook).replace("%", "%%%%") for hook in _package_hooks(prefix))
    lines = [
        *_sets(dict.fromkeys(activation.dropped, "")),
        f'@set "PATH={folders};%PATH%"',
        *_sets(activation.identity),
        *(f'@call "{hook}"' for hook in hooks),
        *own,
    ]
    _write_batch(activation.state_dir / "activate.bat", _in_utf8(lines))
    if (prefix / "conda-meta").is_dir():
        hook = ["@if defined TORCHSHIP_BUILDING goto :eof", *_in_utf8(own)]
        _write_batch(prefix / "etc/conda/activate.d" / _OUR_HOOK, hook)


def link_program(folder: Path, prefix: Path, name: str) -> Path:
    """Write a stub for cmd.exe and one for bash, since the program goes by its own folder."""
    program = prefix / "Scripts" / f"{name}.exe"
    _write_batch(folder / f"{name}.bat", _in_utf8([f'@"{str(program).replace("%", "%%")}" %*']))
    files.write_text(folder / name, f'#!/bin/sh\nexec {shlex.quote(program.as_posix())} "$@"\n')
    return program
