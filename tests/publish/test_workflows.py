"""publish.yml, its callers' grants, and the trusted caller that init writes."""

import pytest
import tomlkit

from support import ROOT, cli, servers, workflow_rules
from support.identity import GitHub, Sigstore
from support.indexes import hashes, install, served
from support.releases import make_built, make_sdist
from support.warehouse import Warehouse
from support.wheels import make_wheel

PUBLISH = ".github/workflows/publish.yml"
CALLER_OF_INIT = ".github/workflows/wheels.yml"
ID_TOKEN = "    permissions:\n      id-token: write\n"
CALL = "publish.yml@v1\n"


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("workflows/trusted-publishing.yml", ID_TOKEN, "", "needs id-token: write"),
        ("workflows/trusted-publishing.yml", "skip-existing", "password", "not need id-token"),
        ("workflows/variant-wheels.yml", ID_TOKEN, "", "needs id-token: write"),
        ("workflows/variant-wheels.yml", ID_TOKEN, f"{ID_TOKEN}      pages: write\n", "need pages"),
        ("workflows/nightly-wheels.yml", CALL, CALL + ID_TOKEN, "not need id-token"),
        ("workflows/github-only.yml", "contents: write", "contents: read", "needs contents: write"),
        ("workflows/github-only.yml", "to: whl", "provenance: true", "needs attestations: write"),
        (PUBLISH, "\njobs:", "\npermissions: {}\njobs:", "inherit its caller's"),
        (PUBLISH, "actions/download-artifact", "actions/checkout", "checks out the library"),
    ],
)
def test_a_grant_that_does_not_fit_the_target_is_found(file, old, new, problem):
    text = (ROOT / file).read_text()
    assert workflow_rules.problems(text, inside=file == PUBLISH) == []
    found = workflow_rules.problems(text.replace(old, new), inside=file == PUBLISH)
    assert problem in "\n".join(found)


def adopted(ci, publish):
    library = ci.repository(ROOT / "examples/pure")
    document = tomlkit.parse((library.path / "pyproject.toml").read_text())
    del document["tool"]["torchship"]
    (library.path / "pyproject.toml").write_text(tomlkit.dumps(document))
    cli.run("init", f"--publish={publish}", cwd=library.path)
    library.commit()
    return library, document["project"]["name"], document["project"]["version"]


def released(github, run):
    """The names of the wheel and the source distribution, which the release must hold."""
    built = sorted(path for folder in run.artifacts.values() for path in folder.glob("*-0.1.0*"))
    assert [path.suffix for path in built] == [".whl", ".gz"]
    (release,) = github.releases
    assert not release.draft and hashes(built).items() <= release.hashes().items()
    return [path.name for path in built]


@pytest.mark.slow
def test_inits_workflow_publishes_a_tag_by_trusted_publishing(ci, github, serve, tmp_path):
    library, name, version = adopted(ci, "pypi")
    github.tags.add(f"v{version}")
    issuer = GitHub()
    pypi = Warehouse(issuer, sigstore := Sigstore(issuer))
    url, trust = serve(pypi).url, tmp_path / "trust.json"
    trust.write_text(sigstore.trust_config(serve(sigstore).url))
    target = f"repository-url: {url}/legacy/\n          sigstore-trust-config: {trust}"
    last = "skip-existing: true"
    library.substitute(CALLER_OF_INIT, last, f"{last}\n          {target}")

    identity = issuer.env(serve(issuer).url)

    run = ci.run(library, ref=f"refs/tags/v{version}", env=identity, api=github.url)

    # The release is made by publish.yml, whose job has that name too.
    assert run.jobs["publish"] == ["success"] * 2
    assert sorted(pypi.files) == released(github, run)
    assert all("attestations" in file.form for file in pypi.files.values())
    assert not any(token in run.log for token in (*pypi.minted, *issuer.issued))
    site = tmp_path / "site"
    assert list(install("pip", f"{url}/simple/", site, "--no-deps", name).values()) == [version]


@pytest.mark.slow
def test_inits_workflow_publishes_a_tag_to_a_bucket(ci, bucket, github, serve, tmp_path):
    library, name, version = adopted(ci, "index")
    github.tags.add(f"v{version}")
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    role = {f"STAND_IN_{key}": bucket.env[key] for key in keys}
    run = ci.run(
        library,
        ref=f"refs/tags/v{version}",
        api=github.url,
        variables={"WHEEL_INDEX": bucket.address, "WHEEL_INDEX_ROLE": "uploader"},
        env={**role, "AWS_ENDPOINT_URL": bucket.server.url},
    )
    url, site = f"{serve(bucket.website).url}/cpu", tmp_path / "site"
    assert sorted(served(url, name)) == released(github, run)
    assert list(install("uv", url, site, "--no-deps", name).values()) == [version]


@pytest.mark.slow
def test_inits_workflow_publishes_a_tag_to_github_and_a_schedule_nowhere(
    ci, github, serve, tmp_path
):
    library, name, version = adopted(ci, "github")
    github.tags.add(f"v{version}")
    library.substitute(CALLER_OF_INIT, "on:\n", "on:\n  schedule: [{cron: 0 0 * * *}]\n")

    scheduled = ci.run(library, "schedule", api=github.url)
    assert scheduled.outputs("plan")["publish"] == "true"
    assert scheduled.jobs["gate"] == ["success"] and "publish" not in scheduled.jobs

    names = released(github, ci.run(library, ref=f"refs/tags/v{version}", api=github.url))
    library.git("worktree", "add", str(tmp_path / "pages"), "gh-pages")
    url = serve(servers.folder(tmp_path / "pages")).url
    assert sorted(served(f"{url}/whl/cpu", name)) == names


JOBS = """
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/upload-artifact@v7
        with: {name: wheel-demo, path: "${{ vars.DIST }}"}
  publish:
    needs: build
    uses: torchship/actions/.github/workflows/publish.yml@v1
    with:
"""
CALLER = (
    "on: [push, pull_request, pull_request_target, schedule, workflow_dispatch]"
    + JOBS
    + """\
      when: ${{ vars.WHEN || 'auto' }}
      to: ${{ vars.TO }}
      pypi: true
      repository-url: ${{ vars.PYPI }}
      s3-endpoint-url: ${{ vars.ENDPOINT }}
    secrets:
      pypi-token: ${{ secrets.TOKEN }}
      aws-access-key-id: ${{ secrets.AWS_ACCESS_KEY_ID }}
      aws-secret-access-key: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
"""
)


@pytest.mark.slow
def test_which_events_publish_and_both_targets_with_keys(ci, bucket, pypi, serve, dist):
    library = ci.repository(files={".github/workflows/caller.yml": CALLER})
    known = {"DIST": dist, "TO": bucket.address, "PYPI": pypi.upload_url}
    known["ENDPOINT"] = bucket.server.url
    secrets = {name: value for name, value in bucket.env.items() if "KEY" in name}

    def run(event, ref=None, token=pypi.token, **variables):
        given = {"variables": known | variables, "secrets": {**secrets, "TOKEN": token}}
        return ci.run(library, event, ref=ref, succeeds=None, **given)

    wheel = make_wheel(dist, version="1.0+cpu")
    for event, ref, when, starts in (
        ("pull_request", None, "always", False),
        ("pull_request_target", "refs/heads/main", "always", False),
        ("push", "refs/heads/main", "auto", False),
        ("push", "refs/tags/wip", "auto", False),
        ("push", "refs/tags/v1.0", "never", False),
        ("workflow_dispatch", "refs/heads/feature", "auto", False),
        ("workflow_dispatch", "refs/heads/main", "auto", True),
        ("push", "refs/heads/nightly", "auto", True),
        ("push", "refs/heads/main", "always", True),
    ):
        ran = run(event, ref, token="", WHEN=when)
        assert ("publish" in ran.jobs) == starts, (event, ref, when)
        assert ("##[error]The secret pypi-token is empty" in ran.log) == starts
    assert "sometimes" in run("schedule", WHEN="sometimes").errors[0]
    assert "##[error]A relative folder" in run("schedule", TO="index").log

    assert "refuses the local label +cpu" in run("schedule").log
    assert (bucket.keys(), pypi.attempts) == ([], [])

    wheel.unlink()
    wheel = make_wheel(dist)
    ran = run("push", "refs/tags/v1.0")
    assert ran.outputs("publish")["published"] == "true"
    assert list(pypi.files) == list(served(f"{serve(bucket.website).url}/cpu")) == [wheel.name]


GITHUB_CALLER = (
    "on: [push, schedule]"
    + JOBS
    + """\
      matrix: ${{ vars.MATRIX }}
      release: true
      provenance: true
      branch: gh-pages
      to: whl
      pypi-sdist: ${{ github.event_name == 'push' }}
      repository-url: ${{ vars.PYPI }}
    secrets:
      pypi-token: ${{ secrets.TOKEN }}
  site:
    needs: publish
    if: github.event_name == 'schedule' && vars.MATRIX == ''
    uses: torchship/actions/.github/workflows/deploy-pages.yml@v1
"""
)


@pytest.mark.slow
def test_a_tag_then_a_schedule_with_a_release_a_branch_and_the_sdist_on_pypi(
    ci, github, pypi, serve, dist, tmp_path
):
    library = ci.repository(files={".github/workflows/caller.yml": GITHUB_CALLER})

    def run(event, folder, ref=None, **variables):
        known = {"DIST": dist / folder, "PYPI": pypi.upload_url, **variables}
        given = {"secrets": {"TOKEN": pypi.token}, "env": github.identity, "api": github.url}
        return ci.run(library, event, ref=ref, variables=known, **given)

    first = make_built(dist / "tag", "1.0+cpu.torch2.12", "2.12.0+cpu")
    sdist = make_sdist(dist / "tag")
    tagged = run("push", "tag", "refs/tags/v1.0")
    assert list(pypi.files) == [sdist.name]
    assert tagged.calls("actions/attest")[0]["subjects"] == f"{first.name},{sdist.name}"
    assert "publish" not in run("schedule", "tag", MATRIX='{"include": []}').jobs

    later = make_built(dist / "later", "1.0+cpu.torch2.13")
    scheduled = run("schedule", "later")

    (release,) = github.releases
    assert not release.draft and "https://acme.github.io/library/whl/cpu" in release.body
    assert github.deployments[0]["pages_build_version"] == library.git("rev-parse", "gh-pages")
    url = serve(servers.folder(scheduled.artifacts["github-pages-1"])).url
    assert served(f"{url}/whl/cpu") == hashes([first, later, sdist])
    found = install("pip", f"{url}/whl/torch2.12/cpu", tmp_path / "site", "--no-deps", "demo")
    assert found == {"demo": "1.0+cpu.torch2.12"}
