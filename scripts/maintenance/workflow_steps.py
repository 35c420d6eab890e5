"""Which options each step of a reusable workflow takes from inputs of the same name.

Callers rely on an input's type and default, so those are stated here and do not follow the option.
A new option needs no input: `settings` carries it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Workflow:
    """steps: the options, by the name of the marker in the step's `with:`.
    defaults: an input with none is text. A default also gives the type.
    only_if_true: switches whose `false` leaves the option to the config.
    descriptions: where the option's help would mislead a caller.
    """

    steps: Mapping[str, str]
    defaults: Mapping[str, str | int | bool] = field(default_factory=dict)
    only_if_true: tuple[str, ...] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)


_PROJECT = "directory config settings allow-plain-http"
_IN_THE_REPOSITORY = {
    "directory": "The project's folder in the repository.",
    "config": "The config file, if it is not in the project's folder.",
}
_BUILD = """packages build-requirements requirements-files build-command config-settings environment
    pre-script post-script in-place keep-files required-symbols cuda-architectures
    secret-file-variable compiler-cache-url"""
_TESTS = """test-command smoke-test-script test-imports test-requirements test-requirements-files
    test-packages before-test test-environment test-files test-per-file test-reruns test-timeout
    test-secret-file-variable"""
_SWITCHES = ("publish", "sdist", "in-place", "test-per-file", "test-editable", "test-coverage")
_SHARDS = "test-shards test-shard-count"
_TORCH = """repository python-version variant compiler build-command environment packages
    cuda-architectures cuda-home allow-plain-http"""
_ONE_PYTHON = 'The Python version, such as `"3.12"`.'

WORKFLOWS = {
    "wheels.yml": Workflow(
        steps={
            "plan": f"""{_PROJECT} python-version torch-version torch-channel variant compiler
                platform companions build-once merge include exclude overrides runner container
                container-options timeout test-runner test-container test-container-options
                test-job-timeout package-version distribution-name nightly-name nightly-version
                local-label publish missing-from compile-shards sdist packages build-requirements
                requirements-files config-settings environment pre-script secret-file-variable
                allow-failure test-variant test-requirements test-requirements-files
                cuda-architectures {_SHARDS}""",
            "pure": f"{_PROJECT} {_BUILD}",
            "compile": f"{_PROJECT} {_BUILD}",
            "build": f"{_PROJECT} {_BUILD}",
            "data": _PROJECT,
            "test": f"{_PROJECT} {_TESTS} test-dependencies test-editable test-coverage {_SHARDS}",
        },
        defaults={"directory": ".", **dict.fromkeys(_SWITCHES, False)},
        only_if_true=_SWITCHES,
        descriptions=_IN_THE_REPOSITORY,
    ),
    "test.yml": Workflow(
        steps={
            "plan": f"{_PROJECT} artifacts runner run-on-events run-on-label {_SHARDS}",
            "data": _PROJECT,
            "test": f"""{_PROJECT} python-version torch-version variant companions {_TESTS}
                test-skip-libraries test-extras test-coverage {_SHARDS}""",
        },
        defaults={"directory": ".", "artifacts": "wheel-*", "runner": "ubuntu-latest"},
        descriptions={
            **_IN_THE_REPOSITORY,
            "artifacts": "Names or patterns of this run's artifacts, with commas or one a line. "
            "They hold the wheels, a torch built from source, and whatever else the tests need.",
            "run-on-events": "Events that start the tests, such as `push`. "
            "With no label either, all do.",
        },
    ),
    "docs.yml": Workflow(
        steps={
            "build": f"""{_PROJECT} python-version torch-version torch-channel variant companions
                requirements-files config-settings docs-dir docs-command docs-arguments site-dir
                docs-requirements docs-requirements-files docs-extras docs-packages docs-imports
                docs-environment fail-on-warning""",
        },
        defaults={"directory": "."},
        descriptions={
            **_IN_THE_REPOSITORY,
            "python-version": _ONE_PYTHON,
            "torch-version": "The torch version, minor or range.",
        },
    ),
    "watch-nightly.yml": Workflow(
        steps={
            "bisect": f"""{_PROJECT} python-version variant compiler companions good command retries
                skip test-command test-requirements""",
        },
        defaults={"directory": "."},
        descriptions={
            **_IN_THE_REPOSITORY,
            "python-version": _ONE_PYTHON,
            "good": "Where a search starts, if not at the last nightly that passed: a version of "
            "torch, or a day.",
        },
    ),
    "build-pytorch.yml": Workflow(
        steps={
            "keys": f"ref pin-file {_TORCH}",
            "build": f"{_TORCH} required-space secret-file-variable",
        },
        descriptions={"python-version": _ONE_PYTHON},
    ),
    "publish.yml": Workflow(
        steps={
            "index": """to matrix channel keep-nightlies base-url directory-keys s3-endpoint-url
                s3-acl layout take-over branch repository ssh-known-hosts waive allow-plain-http""",
            "release": "matrix channel tag create-tag waive allow-plain-http",
            "pypi": """matrix variant torch-version repository-url index-url user skip-existing
                remove-local-label max-file-size waive allow-plain-http""",
        },
        defaults={
            **dict.fromkeys(("to", "matrix", "channel", "base-url", "s3-endpoint-url"), ""),
            **dict.fromkeys(("s3-acl", "variant", "torch-version", "repository-url"), ""),
            **dict.fromkeys(("index-url", "max-file-size"), ""),
            **dict.fromkeys(("branch", "repository", "ssh-known-hosts", "tag"), ""),
            "create-tag": False,
            "keep-nightlies": 60,
            "directory-keys": False,
            "layout": "",
            "take-over": False,
            "user": "__token__",
            "skip-existing": True,
            "remove-local-label": False,
        },
        descriptions={
            "to": "The per-variant index to add the wheels to: `s3://BUCKET/FOLDER`, a folder of "
            "`branch`, or an absolute path on the runner.",
            "branch": "Keep the index on this git branch, such as `gh-pages`. The caller must "
            "grant `contents: write`.",
            "repository": "The repository of that branch, if it is not this one.",
            "tag": "The release's tag, if it is not the one that names the packages' version.",
            "user": "The user name that goes with `pypi-token`.",
            "variant": "Upload only these variants to PyPI. The per-variant index gets all.",
            "torch-version": "Upload only the wheels for these torch minors to PyPI.",
        },
    ),
    "deploy-docs.yml": Workflow(
        steps={
            "deploy": """sweep repository branch target-folder version aliases site-url
                clean-exclude single-commit site-size-limit git-config-name git-config-email
                ssh-known-hosts bucket s3-endpoint-url s3-acl retention-days comment dry-run
                allow-files waive allow-plain-http""",
        },
        defaults={
            "sweep": False,
            "branch": "gh-pages",
            "single-commit": False,
            "retention-days": 14,
            "comment": True,
            "dry-run": False,
        },
        descriptions={"sweep": "Deploy nothing, and remove expired previews."},
    ),
    "deploy-pages.yml": Workflow(steps={"deploy": "wait allow-files"}, defaults={"wait": 600}),
    "generate_binary_build_matrix.yml": Workflow(
        steps={
            "plan": """package-type os channel with-cpu with-cuda with-rocm with-xpu
                build-python-only python-versions use-only-dl-pytorch-org getting-started
                test-infra-repository test-infra-ref directory""",
        },
        defaults={
            "package-type": "wheel",
            "os": "linux",
            **dict.fromkeys(("with-cpu", "with-cuda", "with-rocm"), "enable"),
            **dict.fromkeys(("with-xpu", "build-python-only"), "disable"),
            "python-versions": "[]",
            "use-only-dl-pytorch-org": "false",
            "getting-started": False,
            "directory": ".",
        },
        descriptions={"directory": _IN_THE_REPOSITORY["directory"]},
    ),
    "build_wheels_linux.yml": Workflow(
        steps={
            "rows": "repository ref build-target architecture runner",
            "job": """repository ref build-target package-name env-var-script pre-script
                post-script smoke-test-script build-platform build-command
                pip-install-torch-extra-args cache-path cache-key env-script wheel-build-params""",
        },
        defaults={
            "ref": "nightly",
            "build-platform": "setup-py",
            "build-command": "python -m build --wheel",
        },
        descriptions={
            "repository": "The repository to build, and the folder that it is checked out to.",
            "ref": 'The ref to build. `""` is the event\'s.',
            "build-target": "Becomes `BUILD_TARGET`, and starts the artifacts' names.",
            "architecture": "`x86_64`, `aarch64` or a platform. Empty is that of the rows.",
            "package-name": "The module that the smoke test imports.",
            "env-var-script": "A file whose text is added to `BUILD_ENV_FILE`.",
            "post-script": "A bash script to run once the wheel is in `dist`.",
            "build-command": "The command for `python-build-package`. "
            "The default runs without isolation.",
            "cache-path": "What the pre-script makes. When it is in the cache, the pre-script is "
            "skipped.",
            "cache-key": "The key to cache `cache-path` under. The date is added.",
        },
    ),
}
