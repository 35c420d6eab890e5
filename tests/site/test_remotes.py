"""Credentials, races, faults and kills."""

import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support import cli
from support.git_host import BareRepository

HOME = {"index.html": "home"}
BOT = {"TORCHSHIP_GIT_TOKEN": "bot-token"}


@pytest.fixture
def over_http(deploy_docs, site, host):
    def run(files, *arguments, env=BOT, expect=0):
        url = f"{host.url}/acme/library.git"
        arguments = ["--folder", site(files), "--repository", url, *arguments]
        return deploy_docs(*arguments, env=env, expect=expect)

    return run


def once(step, action):
    pending = [action]
    return lambda at: pending.pop()() if at == step and pending else None


def test_the_jobs_token_deploys_to_the_own_repository(deploy_docs, site, remote, host, hub):
    deploy_docs("--folder", site(HOME), env=hub.env(GITHUB_SHA="abc123"))
    assert host.seen_tokens == {"job-token"}
    assert (
        remote.git("log", "--format=%s", "gh-pages") == "Deploy the docs from acme/library@abc123"
    )
    deploy_docs("--folder", site(HOME), "--branch", "main", env=hub.env(), expect=4)


def test_the_jobs_token_goes_to_no_other_server(over_http, host, hub, serve):
    elsewhere = serve(lambda request: None).url
    over_http(HOME, env=hub.env(GITHUB_SERVER_URL=elsewhere), expect=5)
    assert host.seen_tokens == {""}


@pytest.mark.parametrize("in_url", [False, True])
def test_a_token_reaches_no_argv_log_or_cache(deploy_docs, site, host, remote, tmp_path, in_url):
    seen = []

    def look(step):
        for child in psutil.Process().children(recursive=True):
            try:
                seen.append(" ".join(child.cmdline()).encode())
            except psutil.Error:
                continue
        seen.extend(
            path.read_bytes()
            for path in (tmp_path / "cache").glob("work/*/[a-zA-Z]*")
            if path.is_file()
        )

    host.before = look
    url = host.url.replace("//", "//bot:bot-token@" if in_url else "//") + "/acme/library.git"
    env = {"TORCHSHIP_CACHE_DIR": tmp_path / "cache", **({} if in_url else BOT)}
    result = deploy_docs("--folder", site(HOME), "--repository", url, env=env)
    assert remote.tip()
    assert any(b"remote-http" in text for text in seen) and any(b"[core]" in t for t in seen)
    for text in (*seen, result.output.encode()):
        assert b"bot-token" not in text and b"Basic" not in text


@pytest.mark.parametrize(
    ("token", "said"),
    [("fork-token", "Write access to repository not granted"), ("bad!", "fix: Grant")],
)
def test_a_refused_token_exits_with_the_reason(over_http, token, said):
    result = over_http(HOME, env={"TORCHSHIP_GIT_TOKEN": token}, expect=5)
    assert said in result.stderr and "contents: write" in result.stderr
    assert result.json == {"deployment-status": "failed"}


def test_a_refused_push_exits_at_once_with_the_remotes_reason(over_http, remote):
    remote.hook("pre-receive", "echo x >>attempts; echo 'GH006: Protected branch'; exit 1")
    assert "GH006: Protected branch" in over_http(HOME, expect=5).stderr
    assert (remote.path / "attempts").read_text() == "x\n"


def test_a_missing_repository(deploy_docs, site):
    result = deploy_docs("--folder", site(HOME), "--repository", "./nowhere.git", expect=5)
    assert "does not appear to be a git repository" in result.stderr


def test_offline_asks_no_server(over_http, host):
    over_http(HOME, "--offline", env={**BOT, "TORCHSHIP_OFFLINE": ""}, expect=5)
    assert not host.seen_tokens


@pytest.mark.parametrize("step", ["offer", "push"])
@pytest.mark.parametrize("case", ["existing branch", "new branch", "single commit"])
def test_a_rival_commit_between_fetch_and_push_is_kept(over_http, remote, host, step, case):
    if case != "new branch":
        remote.commit({"old/index.html": "old"})
    host.before = once(step, lambda: remote.commit({"rival/index.html": "rival"}))
    result = over_http(HOME, f"--single-commit={case == 'single commit'}")
    assert "Another deploy moved gh-pages" in result.stderr
    assert {"index.html", "rival/index.html"} <= remote.files().keys()
    assert remote.commits() == {"existing branch": 3, "new branch": 2, "single commit": 1}[case]


def test_a_rival_version_is_in_the_list_after_a_lost_race(over_http, torchship, site, remote, host):
    rival = ["--folder", site({"index.html": "two"}), "--repository", remote, "--version", "v2.0"]
    over_http({"index.html": "zero"}, "--version", "v0.1")
    host.before = once("push", lambda: torchship("deploy-docs", *rival, "--single-commit").code)
    over_http(HOME, "--version", "v1.0")
    assert [each["version"] for each in remote.json("versions.json")] == ["v2.0", "v1.0", "v0.1"]
    assert remote.files()["stable/index.html"] == b"two"


def test_races_end_at_the_attempt_limit(over_http, remote, host):
    host.before = lambda step: remote.commit({"n": remote.tip()}) if step == "offer" else None
    assert "each of 3 attempts" in over_http(HOME, "--attempt-limit", "3", expect=5).stderr


@pytest.mark.parametrize("step", ["fetch", "offer", "push"])
def test_a_passing_fault_is_retried(over_http, remote, host, step):
    host.before = once(step, lambda: 503)
    assert over_http(HOME).json["commit"] == remote.tip()


def test_a_push_whose_answer_was_lost_is_not_repeated(over_http, remote, host):
    host.after = once("push", lambda: 502)
    assert over_http(HOME).json["deployment-status"] == "success"
    assert remote.commits() == 1


@pytest.mark.parametrize("squash", [False, True])
def test_only_the_changed_page_travels(over_http, host, squash):
    noise = random.Random(0)
    pages = {f"api/{n}.html": noise.randbytes(20_000) for n in range(20)}
    over_http({"index.html": noise.randbytes(400_000)}, "--version", "main")
    over_http({**HOME, **pages}, "--version", "v1.0")
    host.sent = host.received = 0
    pages["api/3.html"] = noise.randbytes(20_000)
    over_http({**HOME, **pages}, "--version", "v1.0", f"--single-commit={squash}")
    assert 20_000 < host.received < 30_000
    assert host.sent < 30_000


@pytest.mark.slow
def test_sixteen_deploys_at_once_all_land(torchship, site, remote, host):
    folders = [site({"index.html": str(n)}) for n in range(16)]
    url = f"{host.url}/acme/library.git"
    everybody_ready = threading.Barrier(16, timeout=300)
    first_offers = iter(range(16))
    host.before = lambda step: (
        None
        if step != "offer" or next(first_offers, None) is None
        else everybody_ready.wait() and None
    )

    def run(n):
        arguments = ["--folder", folders[n], "--repository", url, "--target-folder", f"f{n}"]
        torchship("deploy-docs", *arguments, env={**BOT, "TORCHSHIP_RETRY_DELAY": "0.5"})

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(run, range(16)))
    files = remote.files()
    assert [files[f"f{n}/index.html"] for n in range(16)] == [b"%d" % n for n in range(16)]
    assert remote.commits() == len(remote.json(".torchship.json")["sites"]) == 16


@pytest.mark.parametrize(
    ("moment", "step"),
    [
        ("before", "fetch"),
        ("after", "fetch"),
        ("before", "offer"),
        ("before", "push"),
        ("after", "push"),
    ],
)
def test_a_kill_leaves_the_branch_whole(over_http, site, remote, host, tmp_path, moment, step):
    old, new = (dict.fromkeys(("index.html", "a/b.html"), text) for text in ("old", "new"))
    over_http(old, "--version", "v1.0")
    started = threading.Event()

    def kill():
        started.wait()
        for each in (psutil.Process(deploying.pid), *psutil.Process(deploying.pid).children(True)):
            each.kill()
        return 500

    setattr(host, moment, once(step, kill))
    arguments = ["--folder", site(new), "--version", "v1.0", "--single-commit"]
    deploying = subprocess.Popen(
        [*cli.COMMAND, "deploy-docs", "--repository", f"{host.url}/acme/library.git", *arguments],
        cwd=tmp_path,
        env=cli.environment({**BOT, "TORCHSHIP_CACHE_DIR": tmp_path, "TMPDIR": tmp_path}),
    )
    started.set()
    assert deploying.wait() == -9
    remote.git("fsck", "--strict")
    pages = {data for path, data in remote.files().items() if "/" in path}
    assert pages == {b"new" if (moment, step) == ("after", "push") else b"old"}
    over_http(new, "--version", "v1.0")
    assert remote.files()["stable/a/b.html"] == b"new"


@pytest.fixture
def ssh_server(tmp_path):
    """Serves git to the holder of one key, by git's older protocol as a plain sshd does."""
    import asyncio

    import asyncssh

    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))

    async def copy(source, target):
        while data := await source.read(65536):
            target.write(data)
        target.write_eof()

    async def serve_git(process):
        child = await asyncio.create_subprocess_shell(
            process.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path
        )
        feeding = asyncio.create_task(copy(process.stdin, child.stdin))
        await copy(child.stdout, process.stdout)
        feeding.cancel()
        process.exit(await child.wait())

    async def listen():
        allowed = asyncssh.import_authorized_keys(user_key.export_public_key().decode())
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[host_key],
            authorized_client_keys=allowed,
            process_factory=serve_git,
            encoding=None,
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    port = server.get_port()
    known = f"[127.0.0.1]:{port} {host_key.export_public_key().decode()}"
    yield f"ssh://git@127.0.0.1:{port}", known, user_key.export_private_key().decode()
    loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()


@pytest.mark.filterwarnings("ignore:DSA is deprecated")
def test_an_ssh_key_as_people_paste_it(deploy_docs, site, ssh_server, tmp_path):
    url, known, key = ssh_server
    other = BareRepository(tmp_path / "other.git")
    other.commit({"v1/index.html": "one"})
    arguments = ["--folder", site(HOME), "--repository", f"{url}{other}"]
    env = {
        "TORCHSHIP_SSH_KEY": key.strip().replace("\n", "\r\n"),
        "GIT_SSH_COMMAND": f"ssh -F {os.devnull} -o IdentityAgent=none",
        "RUNNER_TEMP": tmp_path / "runner temp",
    }
    env["RUNNER_TEMP"].mkdir()
    assert "ssh-known-hosts" in deploy_docs(*arguments, env=env, expect=5).stderr
    arguments += ["--ssh-known-hosts", known]
    deploy_docs(*arguments, env={**env, "TORCHSHIP_SSH_KEY": known}, expect=2)
    deploy_docs(*arguments, env=env)
    assert {"index.html", "v1/index.html"} <= other.files().keys()
    assert not list(env["RUNNER_TEMP"].iterdir())
