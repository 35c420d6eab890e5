"""`repository-token` reaches the submodules in docs.yml and test.yml."""

import pytest
import yaml

CALLER = """
on: push
permissions: {contents: read}
jobs:
  tests:
    uses: torchship/actions/.github/workflows/test.yml@v1
    with: {submodules: recursive}
    secrets:
      repository-token: ${{ secrets.READER }}
  docs:
    uses: torchship/actions/.github/workflows/docs.yml@v1
    secrets:
      repository-token: ${{ secrets.READER }}
"""


def stop_after_checkout(path, job):
    """The job reads the submodule, and installs no torch. Its report has nothing to read."""
    workflow = yaml.safe_load(path.read_text())
    workflow["on"] = workflow.pop(True)
    steps = workflow["jobs"][job]["steps"]
    last = next(n for n, step in enumerate(steps) if "actions/checkout@" in step.get("uses", ""))
    steps[last + 1 :] = [{"run": "cat vendor/private.txt"}]
    if report := workflow["jobs"].get("report-tests"):
        report["if"] = False
    path.write_text(yaml.safe_dump(workflow))


@pytest.mark.slow
def test_only_the_token_opens_a_private_submodule(ci):
    ci.repository(name="acme/private", files={"private.txt": "the private text\n"})
    library = ci.repository(files={".github/workflows/all.yml": CALLER, "tests/test_a.py": ""})
    library.git("submodule", "--quiet", "add", "https://github.com/acme/private", "vendor")
    library.commit()
    stop_after_checkout(ci.tree / ".github/workflows/docs.yml", "build")
    stop_after_checkout(ci.tree / ".github/workflows/test.yml", "shard")
    env = {"STAND_IN_SUBMODULE_TOKEN": "reader-token"}

    given = ci.run(library, env=env, secrets={"READER": "reader-token"})
    assert (given.jobs["build"], given.jobs["shard"]) == (["success"], ["success"])
    assert "[build] the private text" in given.log and "[shard] the private text" in given.log

    lacking = ci.run(library, env=env, succeeds=False)
    assert (lacking.jobs["build"], lacking.jobs["shard"]) == (["failure"], ["failure"])
    assert lacking.log.count("Repository not found") == 2
