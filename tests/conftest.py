import os

import pytest
from hypothesis import HealthCheck, settings

from support import DEV_DIR, cli, servers
from torchship.core.cache import ALLOW_LINKS

pytest_plugins = [
    "support.browser",
    "support.real_torch",
    "support.namespace",
    "support.workflows",
    "support.s3",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_configure():
    """On any machine, the tests see a laptop that reaches only the package registries."""
    dropped = ("GITHUB_", "RUNNER_", "ACTIONS_", "AWS_", "CONDA_", "TORCHSHIP_")
    for name in list(os.environ):
        if name in ("CI", "COLUMNS") or (name.startswith(dropped) and name != "TORCHSHIP_DEV_DIR"):
            del os.environ[name]
    # Copying torch into each environment would add minutes. A test with its own cache does.
    (DEV_DIR / "cache").mkdir(parents=True, exist_ok=True)
    (DEV_DIR / "cache" / ALLOW_LINKS).touch()
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        TORCHSHIP_CACHE_DIR=str(DEV_DIR / "cache"),
        TORCHSHIP_CACHE_LIMIT="0",
        TORCHSHIP_RETRY_DELAY="0.01",
        TORCHSHIP_TORCH_INDEX_URL=servers.unreachable_url(),
    )


@pytest.fixture
def torchship(tmp_path):
    """Runs the command line in a new process, from an empty folder unless `cwd` is given."""
    return lambda *arguments, **options: cli.run(*arguments, **{"cwd": tmp_path, **options})


@pytest.fixture
def actions(tmp_path_factory):
    return cli.Actions(tmp_path_factory.mktemp("runner"))


@pytest.fixture
def serve():
    """Starts loopback HTTP servers, and stops them after the test."""
    started = []

    def start(handle):
        started.append(servers.Server(handle))
        return started[-1]

    yield start
    for server in started:
        server.stop()
