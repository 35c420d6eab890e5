"""publish.yml, its callers' grants, and the trusted caller that init writes."""

import pytest
import tomlkit

from support import ROOT, cli, workflow_rules
from support.identity import GitHub, Sigstore
from support.indexes import install, served
from support.warehouse import Warehouse
from support.wheels import make_wheel

PUBLISH = ".github/workflows/publish.yml"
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
        (PUBLISH, "\njobs:", "\npermissions: {}\njobs:", "inherit its caller's"),
        (PUBLISH, "actions/download-artifact", "actions/checkout", "checks out the library"),
    ],
)
def test_a_grant_that_does_not_fit_the_target_is_found(file, old, new, problem):
    text = (ROOT / file).read_text()
    assert workflow_rules.problems(text, inside=file == PUBLISH) == []
    found = workflow_rules.problems(text.replace(old, new), inside=file == PUBLISH)
    assert problem in "\n".join(found)


def adopted(act, publish):
    library = act.repository(ROOT / "examples/pure")
    document = tomlkit.parse((library.path / "pyproject.toml").read_text())
    del document["tool"]["torchship"]
    (library.path / "pyproject.toml").write_text(tomlkit.dumps(document))
    cli.run("init", f"--publish={publish}", cwd=library.path)
    library.commit()
    return library, document["project"]["name"], document["project"]["version"]


@pytest.mark.slow
def test_inits_workflow_publishes_a_tag_by_trusted_publishing(act, serve, tmp_path):
    library, name, version = adopted(act, "pypi")
    github = GitHub()
    pypi = Warehouse(github, sigstore := Sigstore(github))
    url, trust = serve(pypi).url, tmp_path / "trust.json"
    trust.write_text(sigstore.trust_config(serve(sigstore).url))
    target = f"repository-url: {url}/legacy/\n          sigstore-trust-config: {trust}"
    last = "skip-existing: true"
    library.substitute(".github/workflows/wheels.yml", last, f"{last}\n          {target}")

    run = act.run(library, ref=f"refs/tags/v{version}", env=github.env(serve(github).url))

    assert run.jobs["publish"] == ["success"]
    (file,) = pypi.files.values()
    assert "attestations" in file.form
    assert not any(token in run.log for token in (*pypi.minted, *github.issued))
    site = tmp_path / "site"
    assert list(install("pip", f"{url}/simple/", site, "--no-deps", name).values()) == [version]


@pytest.mark.slow
def test_inits_workflow_publishes_a_tag_to_a_bucket(act, bucket, serve, tmp_path):
    library, name, version = adopted(act, "index")
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    role = {f"STAND_IN_{key}": bucket.env[key] for key in keys}
    act.run(
        library,
        ref=f"refs/tags/v{version}",
        variables={"WHEEL_INDEX": bucket.address, "WHEEL_INDEX_ROLE": "uploader"},
        env={**role, "AWS_ENDPOINT_URL": bucket.server.url},
    )
    url, site = f"{serve(bucket.website).url}/cpu", tmp_path / "site"
    (installed,) = install("uv", url, site, "--no-deps", name).values()
    assert installed.partition("+")[0] == version


CALLER = """
on: [push, pull_request, pull_request_target, schedule, workflow_dispatch]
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


@pytest.mark.slow
def test_which_events_publish_and_both_targets_with_keys(act, bucket, pypi, serve, dist):
    library = act.repository(files={".github/workflows/caller.yml": CALLER})
    known = {"DIST": dist, "TO": bucket.address, "PYPI": pypi.upload_url}
    known["ENDPOINT"] = bucket.server.url
    secrets = {name: value for name, value in bucket.env.items() if "KEY" in name}

    def run(event, ref=None, token=pypi.token, **variables):
        given = {"variables": known | variables, "secrets": {**secrets, "TOKEN": token}}
        return act.run(library, event, ref=ref, succeeds=None, **given)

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
        assert ("::error::The secret pypi-token is empty" in ran.log) == starts
    assert "::error::when must be" in run("schedule", WHEN="sometimes").log
    assert "::error::A relative folder" in run("schedule", TO="index").log

    assert "PyPI refuses the local label" in run("schedule").log
    assert (bucket.keys(), pypi.attempts) == ([], [])

    wheel.unlink()
    wheel = make_wheel(dist)
    ran = run("push", "refs/tags/v1.0")
    assert ran.outputs("publish")["published"] == "true"
    assert list(pypi.files) == list(served(f"{serve(bucket.website).url}/cpu")) == [wheel.name]
