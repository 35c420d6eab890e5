import pytest

from support import workflow_linters


@pytest.fixture(scope="session")
def lint_tree(tmp_path_factory):
    return workflow_linters.tree(tmp_path_factory.mktemp("lint") / "tree")
