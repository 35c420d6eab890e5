import os
from importlib.metadata import version as installed_version

project = "axpy"
release = version = installed_version("axpy")
extensions = ["sphinx.ext.autodoc"]

html_theme = "pydata_sphinx_theme"
html_theme_options = {
    "navbar_align": "left",
    "navbar_start": ["navbar-logo", "version-switcher"],
    # `torchship deploy-docs --version auto` writes this list beside the versions.
    "switcher": {
        "json_url": "../versions.json",
        "version_match": os.environ.get("TORCHSHIP_DOCS_VERSION", release),
    },
    "check_switcher": False,
}
