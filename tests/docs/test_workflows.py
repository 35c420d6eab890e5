"""The caller for docs with previews."""

import json

import pytest

from support.git_host import CommentsApi, GitHttpServer, pull_request
from support.wheels import make_wheel
from torchship.site import noindex

CALLER = "docs-with-previews.yml"
LIBRARY = {
    "setup.py": "from setuptools import setup\n"
    "setup(name='torchrec', version='1.0', packages=['torchrec'])\n",
    "torchrec/__init__.py": 'import fbgemm_gpu\n\ndef embed():\n    """Looks rows up."""\n',
    "requirements.txt": "fbgemm-gpu\n",
    "docs/requirements.txt": "sphinx\n",
    "docs/Makefile": "html:\n\tsphinx-build -M html source build\n"
    "\techo $$GITHUB_API_URL >build/html/api.txt\n",
    "docs/source/conf.py": "extensions = ['sphinx.ext.autodoc']\n",
    "docs/source/index.rst": "Home\n====\n\n.. toctree::\n\n   api\n",
    "docs/source/api.rst": "API\n===\n\n.. autofunction:: torchrec.embed\n",
}


@pytest.mark.ci(packages=["sphinx"])
@pytest.mark.slow
def test_a_push_a_pull_request_a_fork_and_a_close(ci, remote, bucket, serve, tmp_path):
    nightly = ci.index.nightly_version
    ci.index.add(make_wheel(tmp_path, "fbgemm_gpu", nightly.replace("2.13.0", "1.5.0")))
    ci.index.add_to_pypi(make_wheel(tmp_path, "torchmetrics", "1.0.3"))
    host = GitHttpServer(remote.path.parent.parent, {"github-token": "write"})
    api = CommentsApi({"github-token": None})
    api_url = serve(api).url
    library = ci.repository(callers=[CALLER], files=LIBRARY)
    env = {
        f"STAND_IN_{name}" if "ACCESS_KEY" in name else name: v for name, v in bucket.env.items()
    }
    variables = {
        "DOCS_PREVIEW_BUCKET": bucket.name,
        "DOCS_PREVIEW_ROLE": "arn:aws:iam::1:role/docs",
    }

    def run(event, **payload):
        details = pull_request(**payload) if payload else None
        servers = {"server": host.url, "api": api_url}
        return ci.run(library, event, payload=details, env=env, variables=variables, **servers)

    pushed = run("push")
    assert (pushed.jobs["build"], pushed.jobs["deploy"]) == (["success"], ["success"])
    assert pushed.outputs("build")["torch-version"] == nightly
    assert "torchrec-1.0" in pushed.log and "-py311-none-any.whl" in pushed.log
    site = remote.files()
    assert site["api.txt"].decode().strip() == api_url
    assert b"Looks rows up." in site["api.html"] and b"noindex" not in site["api.html"]
    assert ".nojekyll" in site and not bucket.keys()

    assert "deploy" not in run("merge_group").jobs
    assert run("workflow_dispatch").jobs["deploy"] == ["success"] and remote.files() == site

    library.substitute("torchrec/__init__.py", "Looks rows up.", "Finds rows.")
    forked = run("pull_request", head="someone/library")
    assert b"Finds rows." in (forked.artifacts["docs"] / "api.html").read_bytes()
    assert "comes from a fork" in forked.summary("deploy")
    assert not (
        bucket.keys() or api.comments or forked.calls("aws-actions/configure-aws-credentials")
    )

    run("pull_request", action="opened")
    preview = bucket.read("acme/library/7/api.html").decode()
    assert "Finds rows." in preview and noindex.TAG in preview
    (comment,) = api.comments
    assert f"{bucket.url}/acme/library/7/api.html) (changed)" in comment["body"]
    assert "index.html) (changed)" not in comment["body"]

    expired = {"format": 1, "files": [], "last-day": "2020-01-01"}
    bucket.write("acme/library/5/.torchship.json", json.dumps(expired))
    assert run("schedule").outputs("deploy")["removed"] == '["acme/library/5"]'

    closed = run("pull_request", action="closed")
    assert "build" not in closed.jobs
    assert not bucket.keys() and "has been removed" in comment["body"]
    assert remote.files() == site
    host.stop()
