"""The command, with real environments and stand-ins for torch."""

import json
import os
import re
import signal
import time

import pytest

from support import forked, nightlies, projects
from support.nightlies import day, version
from support.servers import Reply
from support.torch_index import make_torch

LIBRARY = {
    "pyproject.toml": '[project]\nname = "demo"\nversion = "1.0"\ndependencies = ["torch"]\n',
    "demo/__init__.py": "import torch\n",
}


def good_before(number, prelude=""):
    return f"--command={prelude}python -c 'import torch; torch.DAY < {number} or exit(\"too new\")'"


def verdicts(result):
    return [(step["version"], step["verdict"]) for step in result.json["report"]["steps"]]


def add(index, numbers):
    for number in numbers:
        nightlies.stub(index.nightlies, number)


def test_sixty_nightlies_take_eight_steps_with_companions_in_step(bisect, index, tmp_path):
    history = nightlies.History(tmp_path / "pytorch")
    for number in sorted(set(range(38, 100)) - {50, 71}):
        commit = history.cut(number) if number in (70, 73) else "0" * 40
        nightlies.stub(index.nightlies, number, commit=commit)
        if number != 72:
            nightlies.companion(index.nightlies, number)
    in_step = "python -c 'import torch, torchvision; assert torch.DAY == torchvision.DAY' && "

    result = bisect(
        f"--good={day(38)}", "--companions=torchvision", good_before(72, in_step), "--retries=0"
    )

    assert (result.json["last-good"], result.json["first-bad"]) == (version(70), version(73))
    assert verdicts(result)[:2] == [(version(99), "bad"), (version(38), "good")]
    assert len(verdicts(result)) <= 8
    assert result.json["commits"] == f"{history.main[70]}..{history.main[73]}"
    for text in (
        f"compare/{history.main[70]}...{history.main[73]}",
        f'torch-version = "{version(70)}"',
        f"torch=={version(70)} torchvision=={version(70, '0.28.0')}+cpu --index-url {index.url}",
        f"torch {version(72)} was not judged",
        "no wheel for 1 day",
        "too new",
    ):
        assert text in result.stderr


@pytest.mark.parametrize(
    ("command", "code", "status", "message"),
    [
        ("true", 3, "both-good", "Both ends are good"),
        ("echo no such file; false", 1, "both-bad", "Both ends are bad"),
        ("python -c 'import torch; exit(torch.DAY <= 97)'", 3, "reversed", "ends are reversed"),
    ],
)
def test_ends_that_leave_nothing_to_search(bisect, index, command, code, status, message):
    add(index, (97, 98, 99))
    result = bisect(f"--good={day(97)}", f"--command={command}", "--retries=0", expect=code)
    assert message in result.stderr
    assert (result.json["status"], result.json["first-bad"]) == (status, "")
    assert len(verdicts(result)) == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 2, "needs a torch that works"),
        (["--good=nightly", f"--bad={day(98)}"], 2, "is not older than the bad one"),
        (["--good=2.3.4"], 3, "There is no torch"),
        ([f"--good={day(98)}", "--variant=cpu,cu130"], 2, "takes one variant"),
        ([f"--good={day(98)}", "--companions=torchvision"], 3, "torchvision"),
        ([f"--good={day(98)}", "missing"], 2, "missing is not a folder"),
    ],
)
def test_mistakes_show_before_any_step(bisect, index, tmp_path, arguments, code, message):
    add(index, (98, 99))
    result = bisect(*arguments, "--command=false", expect=code)
    assert message in result.stderr and "Step 1" not in result.stderr


@pytest.mark.slow
def test_a_killed_search_resumes_unless_the_project_changed(
    bisect, flags, index, project, tmp_path
):
    add(index, range(91, 100))
    log = tmp_path / "log"
    note = f"python -c 'import torch; print(torch.DAY)' >> {log}; "
    wait = f"while [ $(wc -l < {log}) = 4 ]; do sleep 0.1; done; "
    arguments = [f"--good={day(91)}", "--retries=0", good_before(97, note + wait)]

    def kill_in_the_fourth_step():
        log.write_text("")
        started = forked.Started("bisect", *flags, *arguments, cwd=project)
        while len(log.read_text().split()) < 4:
            assert started.process.is_alive(), started.wait()
            time.sleep(0.05)
        os.kill(started.process.pid, signal.SIGKILL)
        started.wait(-signal.SIGKILL)
        assert log.read_text().split() == ["99", "91", "95", "97"]

    kill_in_the_fourth_step()
    result = bisect(*arguments)
    assert log.read_text().split()[4:] == ["97", "96"]
    assert result.json["first-bad"] == version(97) and len(verdicts(result)) == 5

    # A search that finished leaves no step to the next.
    kill_in_the_fourth_step()
    (project / "helper.py").write_text("")
    assert "the search starts again" in bisect(*arguments).stderr
    assert log.read_text().split()[4:] == ["99", "91", "95", "97", "96"]


@pytest.mark.slow
def test_a_flaky_command_is_retried_and_125_and_skip_step_over(bisect, index, tmp_path):
    add(index, range(92, 100))
    once = f"day=$(python -c 'import torch; print(torch.DAY)'); ! mkdir {tmp_path}/$day || exit 1; "
    prelude = f"{once}[ $day != 96 ] || exit 125; "
    result = bisect(f"--good={day(92)}", f"--skip={day(95)}", good_before(96, prelude))
    assert (result.json["last-good"], result.json["first-bad"]) == (version(94), version(97))
    steps = result.json["report"]["steps"]
    assert all(step["flaky"] == (step["verdict"] == "good") for step in steps)
    assert (version(96), "skipped") in verdicts(result) and not (tmp_path / "95").exists()
    assert "main's are not known" in result.stderr


@pytest.mark.slow
def test_a_nightly_that_does_not_import_is_not_blamed_on_a_pure_library(bisect, index, project):
    add(index, (95, 96, 98, 99))
    nightlies.stub(index.nightlies, 97, code="raise OSError('a broken upload')")
    test = good_before(99).replace("--command", "--test-command")
    projects.write(project, LIBRARY)
    result = bisect(f"--good={day(90)}", test)
    assert f"so {version(95)} takes its place" in result.stderr
    assert (version(97), "skipped") in verdicts(result)
    assert (result.json["last-good"], result.json["first-bad"]) == (version(98), version(99))
    assert result.json["report"]["headers"] is result.json["report"]["symbols"] is None
    assert sorted(path.name for path in project.iterdir()) == ["demo", "pyproject.toml"]


@pytest.mark.slow
def test_releases_and_the_nightlies_after_one(bisect, index, project):
    for number, release in enumerate(["2.9.0", "2.9.1", "2.10.0", "2.11.0", "2.12.0"]):
        make_torch(
            index.folder(), f"{release}+cpu", code=f"DAY = {number}", commit=f"{number}" * 40
        )
    add(index, (97, 98, 99))
    (project / "torchship.toml").write_text(
        'variant = ["cpu", "cu130"]\ntorch-version = ["2.9", "2.12"]\n[bisect]\nretries = 0\n'
    )

    result = bisect("--good=2.9.0", good_before(2))
    assert (result.json["last-good"], result.json["first-bad"]) == ("2.9.1", "2.10.0")
    assert result.json["commits"] == f"{'1' * 40}..{'2' * 40}"
    assert "the config's first" in result.stderr and "Retry" not in result.stderr

    result = bisect("--good=2.12", "--bad=nightly", good_before(97))
    assert (result.json["last-good"], result.json["first-bad"]) == ("2.12.0", version(97))


@pytest.mark.slow
def test_a_watch_with_no_green_day_starts_at_the_oldest_and_keeps_secrets(bisect, index, actions):
    add(index, (97, 98, 99))
    env = {**actions.env("schedule"), "TORCHSHIP_TEST_SECRET": "hunter-two"}
    tell = 'cat "$TORCHSHIP_SECRET_FILE"; echo; echo "::error::<b>"; '
    result = bisect("--watch", "--retries=0", good_before(98, tell), env=env, expect=1)
    assert "starts at the oldest" in result.stderr
    assert (actions.outputs["status"], actions.outputs["first-bad"]) == ("found", version(98))
    assert "***\n::error::<b>" in json.loads(actions.outputs["report"])["output"]
    assert "hunter-two" not in result.output + actions.summary + str(actions.outputs)
    assert "\n::error::<b>" not in result.output and "<b>" not in actions.summary


@pytest.mark.slow
def test_a_watch_that_runs_out_of_time_still_reports_the_failure(bisect, index, actions, tmp_path):
    add(index, (98, 99))
    stop = "python -c 'import torch; exit(torch.DAY != 98)'; kill -TERM $PPID; sleep 60"
    arguments = ["--watch", "--retries=0", f"--command={stop}", f"--report-file={tmp_path / 'out'}"]
    bisect(*arguments, env=actions.env("schedule"), expect=130)
    assert actions.outputs["status"] == "unfinished"
    assert json.loads((tmp_path / "out").read_text())["bad"] == version(99)


def test_no_step_is_served_what_another_compiled_and_no_secret_is_kept(
    bisect, index, project, actions, tmp_path
):
    add(index, (97, 98, 99))
    script = """\
import os, pathlib, torch
for name in ("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"):
    built = pathlib.Path(os.environ[name], "op.so")
    if built.exists():
        exit()
    built.parent.mkdir(parents=True, exist_ok=True)
    built.touch()
exit(torch.DAY >= 98 and [value for value in os.environ.values() if "dummy" in value])
"""
    projects.write(project, {"repro.py": script})
    env = actions.env(MINE="dummy-5f2c9a71", AWS_SECRET_ACCESS_KEY="dummy/key")
    env["TORCH_EXTENSIONS_DIR"] = tmp_path / "machine"
    named = [
        f"--test-environment={e}" for e in (f"TORCHINDUCTOR_CACHE_DIR={tmp_path}", "A=${MINE}")
    ]
    arguments = [f"--good={day(97)}", "--command=repro.py", f"--report-file={tmp_path / 'report'}"]
    result = bisect(*arguments, *named, "--retries=0", env=env)
    assert result.json["first-bad"] == version(98)
    report = (tmp_path / "report").read_text()
    assert "['***', '***', '***']" in report
    assert not re.search(
        "dummy[-/]", report + result.output + actions.summary + str(actions.outputs)
    )


@pytest.mark.slow
def test_an_earlier_verdict_is_confirmed_before_a_result_rests_on_it(bisect, index, project, serve):
    """The first bad day comes from a server, so no file or variable shows its change."""
    add(index, range(95, 100))
    limit, asked = 99, []

    def answer(request):
        asked.append(int(request.path[1:]))
        return Reply(body="stop" if asked == [99, 95, 97, 98] else str(int(asked[-1] >= limit)))

    script = f"""\
import os, signal, torch, urllib.request
said = urllib.request.urlopen(f"{serve(answer).url}/{{torch.DAY}}").read()
exit(os.kill(os.getppid(), signal.SIGTERM) or signal.pause() if said == b"stop" else int(said))
"""
    projects.write(project, {"repro.py": script})
    arguments = [f"--good={day(95)}", "--command=repro.py", "--retries=0"]
    bisect(*arguments, expect=130)
    limit = 96
    result = bisect(*arguments)
    assert "Resuming after 3 steps" in result.stderr and "was good, and is bad now" in result.stderr
    assert (result.json["last-good"], result.json["first-bad"]) == (version(95), version(96))
    assert sorted(asked[4:]) == [95, 96, 97, 98, 99]
