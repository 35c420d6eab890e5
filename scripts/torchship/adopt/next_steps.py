"""What a maintainer must still set up once init has run."""

from __future__ import annotations

from torchship.adopt.repository import Repository
from torchship.adopt.survey import Survey


def _publishing(found: Survey, repository: Repository, publish: str, workflow: str) -> list[str]:
    if publish == "index":
        return [
            "Set the repository variable WHEEL_INDEX to the index's place, s3://BUCKET/FOLDER.",
            "Set WHEEL_INDEX_ROLE to an AWS role that may write there and that trusts this "
            "repository through GitHub's OIDC provider. No secret is needed.",
        ]
    if publish == "none":
        return []
    project = found.project.name or "the project"
    if found.compiled and found.cuda:
        project += "-<variant>"
    return [
        f"On PyPI, add a trusted publisher to {project}: repository "
        f"{repository.name or 'OWNER/NAME'}, workflow {workflow}, environment pypi. No secret is "
        "needed.",
        "In the repository's settings, create the environment pypi and limit it to tags v*.",
    ]


def listed(
    found: Survey, repository: Repository, publish: str, workflow: str, *, docs: bool
) -> list[str]:
    project = found.project
    variant = "cpu" if found.cpu else "cu130"
    quick = f" --variant {variant}" if found.compiled and found.cuda else ""
    steps = [f"Try it in the project's folder: torchship wheels{quick}"]
    if not (project.name and (project.declared or project.versioned_by_tags)):
        steps.append(
            "Set distribution-name and version-file. Until then each plan makes an environment to "
            "ask the backend."
        )
    if not found.tests:
        steps.append("No tests were found, so wheels are only imported. test-command adds more.")
    if not repository.is_checkout:
        steps.append("This folder is not in git. GitHub reads .github only at a repository's root.")
    steps += _publishing(found, repository, publish, workflow)
    if docs:
        steps.append("After the first deploy, let GitHub Pages serve the branch gh-pages.")
    steps.append("Commit the files, and make the job `wheels / gate` a required check.")
    return steps
