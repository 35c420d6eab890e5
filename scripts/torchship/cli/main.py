"""The entry point, and the only place that catches errors."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from torchship import __version__
from torchship.cli import parser, registry
from torchship.core import (
    binding,
    config,
    deadline,
    github,
    interruption,
    process,
    redaction,
    report,
    secrets,
    settings,
)
from torchship.core.errors import (
    BadInputError,
    RefusedError,
    TorchshipError,
    nearest,
    of_system,
)
from torchship.core.options import Command, CommonOptions, Options, Outputs, declared

# An output of this name is a copy of the log, for people, and is redacted like it.
_REPORT = "report"


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str | Path):
        return str(value or "")
    return json.dumps(value, default=str, separators=(",", ":"))


def _read_options(command: Command, given: binding.Given, common: CommonOptions) -> Options:
    found = config.Config()
    directory = Path()
    if config.keys(command, "shared", "command"):
        for each in declared(command.options):
            if each.attribute == "directory":
                directory = binding.read_option(each, command.name, given, found)[1] or directory
        found = config.load(directory, common.config)
    found = found.under(common.settings, directory)
    if any(layer.table for layer in found.layers):
        config.check_keys(found, list(registry.commands().values()))
    return binding.bind(command.options, command.name, given, found)


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {redaction.redact(key): _redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redaction.redact(value) if isinstance(value, str) else value


def _leaving(command: Command, outputs: Outputs, *, as_json: bool) -> Outputs:
    """The outputs that get written somewhere."""
    return {
        name: _redacted(value) if name == _REPORT else value
        for name, value in outputs.items()
        if as_json or github.active() or name == command.prints
    }


def _with_secrets(outputs: Outputs) -> list[str]:
    return [name for name, value in outputs.items() if redaction.holds_secret(_as_text(value))]


def _hand_over(command: Command, outputs: Outputs, *, as_json: bool) -> None:
    if names := _with_secrets(outputs):
        raise RefusedError(
            f"The output {' and '.join(names)} would hold a secret, so no output was written.",
            fix="Keep the secret out of the settings and file names that end up there. "
            "If it is an everyday word, choose another secret.",
        )
    for name, value in outputs.items():
        github.set_output(name, _as_text(value))
    if as_json:
        report.result(json.dumps(outputs, default=str))
    elif command.prints in outputs:
        report.result(_as_text(outputs[command.prints]))


def _hand_over_after_failure(command: Command, outputs: Outputs, *, as_json: bool) -> None:
    """Write the outputs of a command that failed.

    Only warns, since the command's own error is the one to report.
    """
    for name in _with_secrets(outputs):
        report.warning(f"The output {name} would hold a secret, so it was left out.")
        del outputs[name]
    try:
        _hand_over(command, outputs, as_json=as_json)
    except OSError as error:
        report.warning(f"The outputs were not written: {of_system(error).message}")


def _limit_cache(command: Command, common: CommonOptions) -> None:
    if command.lock == "build" and common.cache_limit > 0:
        from torchship.pipeline import prune

        prune.keep_within(int(common.cache_limit * 10**9))


def _run(command: Command, arguments: Sequence[str]) -> None:
    given = binding.Given(parser.parse(command, arguments), github.take_inputs())
    common = binding.bind(CommonOptions, command.name, given, config.Config())
    settings.apply(
        cache_dir=common.cache_dir,
        offline=common.offline,
        verbose=common.verbose,
        plain_http_hosts=common.allow_plain_http,
    )
    report.reserve_stdout(common.json or bool(command.prints))
    options = _read_options(command, given, common)
    secrets.mask(options)
    secrets.require_safe_addresses(options, installs=command.lock == "build")
    secrets.withhold()
    deadline.watch()
    try:
        outputs = command.load()(options)
    except TorchshipError as error:
        interruption.check()
        if error.outputs:
            leaving = _leaving(command, error.outputs, as_json=common.json)
            _hand_over_after_failure(command, leaving, as_json=common.json)
        _limit_cache(command, common)
        raise
    _hand_over(command, _leaving(command, outputs, as_json=common.json), as_json=common.json)
    _limit_cache(command, common)


def _dispatch(arguments: Sequence[str]) -> None:
    name = arguments[0] if arguments else ""
    if name in ("--version", "-V"):
        report.result(f"torchship {__version__}")
    elif name in ("--help", "-h", "help"):
        report.result(parser.overview(registry.commands()))
    elif not name or name.startswith("-"):
        # A shell that completes runs torchship with no arguments.
        parser.complete(registry.commands())
        report.info(parser.overview(registry.commands()))
        raise BadInputError("No command was given.", fix="Name the command first, then options.")
    elif command := registry.find(name):
        _run(command, arguments[1:])
    else:
        raise BadInputError(
            f"There is no command {name!r}.", fix=nearest(name, registry.commands())
        )


def _fail(error: TorchshipError) -> int:
    interruption.check()
    report.error(report.abridged(error), file=error.file, line=error.line)
    report.summary("Failed", str(error), preformatted=True)
    return error.exit_code


def exit_code(arguments: Sequence[str]) -> int:
    try:
        _dispatch(arguments)
    except TorchshipError as error:
        return _fail(error)
    except BrokenPipeError:
        # Python would report the closed pipe again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except OSError as error:
        return _fail(of_system(error))
    finally:
        report.finish()
    return 0


def main() -> int:
    if sys.platform == "win32" and not sys.flags.utf8_mode:
        # Files and pipes would be in the system's old code page.
        again = [sys.executable, "-P", "-X", "utf8", "-m", "torchship", *sys.argv[1:]]
        process.replace(again, os.environ)
    process.mark_descendants()
    code = interruption.guard(
        lambda: exit_code(sys.argv[1:]),
        end_programs=process.end_all,
        announce=lambda: report.error("Interrupted."),
    )
    if "rattler" in sys.modules:
        # rattler's threads can crash an interpreter that is shutting down.
        sys.stdout.flush()
        os._exit(code)
    return code
