"""What a maintainer must still set up once init has run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchship.adopt import proposal
from torchship.adopt.callers import Caller
from torchship.adopt.existing_docs import Site
from torchship.adopt.ledger import Successor
from torchship.adopt.repository import Checkout
from torchship.adopt.survey import Survey
from torchship.core import git


def _first_try(found: Survey, settings: Mapping[str, Any]) -> str:
    """A command that builds one cell, however many the config has."""
    words = ["torchship wheels"]
    if len(pythons := settings.get("python-version", ())) > 1:
        ordinary = [each for each in pythons if not each.endswith("t")] or pythons
        words.append(f"--python-version {ordinary[-1]}")
    if len(settings.get("torch-version", ())) > 1 or "torch" in settings.get("merge", ()):
        words.append("--torch-version latest")
    if found.compiled and found.cuda:
        words.append(f"--variant {'cpu' if found.cpu else 'cu130'}")
    return " ".join(words)


def _docs(site: Site | None) -> str:
    if not site:
        return "After the first deploy, let GitHub Pages serve the branch gh-pages."
    how = "To deploy them to gh-pages, run init"
    if site.apart_from_the_branch:
        how = "To move to gh-pages, put the pages that must stay on that branch. Then run init"
    return f"The docs are built but not deployed, because {site.sign}. {how} with --deploy-docs."


def _publishing(
    found: Survey, repository: Checkout, caller: Caller, workflow: str, site: Site | None
) -> list[str]:
    publish, environment = caller.publish, caller.environment or "pypi"
    if publish == "index":
        return [
            "Set the repository variable WHEEL_INDEX to the index's place, s3://BUCKET/FOLDER.",
            "Set WHEEL_INDEX_ROLE to an AWS role that may write there and that trusts this "
            "repository through GitHub's OIDC provider. No secret is needed. Without AWS, "
            "run init with --publish github --overwrite.",
        ]
    if publish == "github" and site and site.apart_from_the_branch:
        return [
            f"The index goes to whl on gh-pages, but {site.sign}. Pages serves only one site: "
            "add that folder to yours, or put your pages on the branch before you let Pages "
            "serve it."
        ]
    if publish == "github":
        return ["After the first release, let GitHub Pages serve gh-pages. The index is in whl."]
    if publish == "none" or caller.pypi_secret:
        return []
    project = found.project.name or "the project"
    creating = []
    if found.compiled and found.cuda:
        project += "-<variant>"
        creating.append(
            f"Create each {project} on PyPI, now and for each new variant. Trusted publishing "
            "creates only one project in a run, so publish once with an API token, or one variant "
            "at a time with a pending publisher."
        )
    return [
        *creating,
        f"On PyPI, add a trusted publisher to {project}: repository "
        f"{repository.name or 'OWNER/NAME'}, workflow {workflow}, environment {environment}. "
        "No secret is needed.",
        f"In the repository's settings, create the environment {environment} and limit it to "
        f"tags {', '.join(caller.events['push']['tags'])}.",
    ]


def _setup_script(found: Survey) -> list[str]:
    setup_py = found.setup_py
    steps = []
    asks = f"setup.py:{setup_py.gpu_question} needs a GPU to choose CUDA, and runners have none."
    if proposal.cannot_choose_cuda(found):
        then = ' Then add "cuda" to live-variants.' if found.cpu else ""
        steps.append(f"{asks} Make it also accept FORCE_CUDA=1, which CUDA cells set.{then}")
    elif found.cuda and (switch := ", ".join(setup_py.cuda_switch)):
        why = f"{asks} " if setup_py.gpu_question else ""
        steps.append(f"{why}CUDA cells set the project's {switch}. Check that it turns CUDA on.")
    if setup_py.wheel_download:
        remedy = "Give it a variable that turns this off, and set that in environment."
        if switch := ", ".join(setup_py.build_switch):
            remedy = f"The config sets {switch}. Check that it turns this off."
        steps.append(
            f"setup.py:{setup_py.wheel_download} may download a released wheel in place of "
            f"compiling. {remedy}"
        )
    return steps


def _project(found: Survey, *, needs_gpu: bool, settings: Mapping[str, Any]) -> list[str]:
    steps = []
    if found.unsure and found.extension_switch:
        steps.append(
            f"No old release sets {found.extension_switch}, so the wheel is taken for pure. To "
            "compile its extension, set that in environment, and remove build-once."
        )
    elif found.unsure:
        steps.append(
            "The build declares no extension, so its C++ or CUDA files are taken for data. If it "
            "does compile them, the first build fails its audit: then remove build-once."
        )
    if siblings := found.siblings:
        steps.append(
            f"These folders hold other packages, which are not built: {', '.join(siblings)}."
        )
    if not found.project.name:
        steps.append("Set distribution-name. Until then each plan asks the backend for the name.")
    if needs_gpu and "test-runner" not in str(settings):
        steps.append(
            "The tests need a GPU, so wheels are only imported. To run them, set test-runner and "
            "test-command in an override that selects variant:cu*."
        )
    elif not (found.tests or "test-command" in str(settings)):
        steps.append("No tests were found, so wheels are only imported. test-command adds more.")
    return steps


def listed(
    new: Successor,
    repository: Checkout,
    paths: Sequence[Path],
    site: Site | None,
    *,
    needs_gpu: bool,
) -> list[str]:
    """`paths` are the new workflows, with that for the wheels first."""
    found, wheels = new.found, new.wheels
    steps = [f"Try it in the project's folder: {_first_try(found, new.settings)}"]
    steps += _setup_script(found)
    steps += _project(found, needs_gpu=needs_gpu, settings=new.settings)
    if not repository.is_checkout:
        steps.append("This folder is not in git. GitHub reads .github only at a repository's root.")
    elif git.ask(repository.root, "check-ignore", *paths):
        steps.append("git ignores the new workflows. Add them with git add --force.")
    is_merged = "merge" in new.settings
    # A merged wheel is one project on PyPI, whatever its variants.
    named = replace(found, cuda=False) if is_merged else found
    steps += _publishing(named, repository, wheels, paths[0].name, site)
    is_tied = found.compiled and (found.cuda or not found.stable_abi)
    if is_tied and not is_merged and (wheels.to_pypi or wheels.publish == "pypi"):
        steps.append(
            "A wheel on PyPI fits one torch, and pip replaces a user's torch to install it. For "
            "one wheel that fits them all, run init with --merge --overwrite."
        )
    if wheels.to_pypi and wheels.publish != "pypi" and not wheels.pypi_secret:
        steps.append("Set the secret PYPI_TOKEN, with which the source distribution goes to PyPI.")
    if new.copied:
        steps += _publishing(found, repository, Caller({}, {}, publish="index"), "", None)
    if wheels.had_upload:
        steps.append(
            f"Each tag {repository.tag_pattern} now publishes. Remove the old upload to PyPI "
            "before the next, unless its job's reasons above say what is lost."
        )
    if new.docs:
        steps.append(_docs(site))
    if not any("watch-nightly" in path.name for path in paths):
        steps.append(
            "To hear when torch's nightly breaks the library, run init with --watch-nightly."
        )
    if "paths" in str(wheels.events):
        return [*steps, "Commit the files. Remove the path filters before you require the gate."]
    return [*steps, "Commit the files, and make the job `wheels / gate` a required check."]
