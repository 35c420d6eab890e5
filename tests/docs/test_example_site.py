"""From examples/axpy's sources to its versioned site in a browser."""

import shutil

from support import ROOT, real_torch, servers
from support.git_host import write_site


def test_the_axpy_site_from_sources_to_the_version_switcher(
    torchship, torch_wheel, deploy_docs, remote, hub, host, serve, page, tmp_path
):
    project = shutil.copytree(ROOT / "examples/axpy", tmp_path / "axpy")
    result = torchship(
        *("build-docs", project, "--python-version", real_torch.PYTHON_VERSION, "--json"),
        *("--torch-sources=local", "--fail-on-warning"),
        "--docs-environment=TORCHSHIP_DOCS_VERSION=VERSION-HERE",
        env={"PIP_FIND_LINKS": torch_wheel.parent},
    )
    assert result.json["torch-version"] == real_torch.TORCH_VERSION
    site = tmp_path / "built-docs"
    built = {path: path.read_text() for path in site.glob("*.html")}

    pages = tmp_path / "pages"
    url = serve(servers.folder(pages)).url + "/library"
    for ref in ("tags/v0.10.0", "tags/v0.9.0", "heads/main"):
        for path, text in built.items():
            path.write_text(text.replace("VERSION-HERE", ref.partition("/")[2]))
        arguments = ["--folder", site, "--version", "auto", "--site-url", url]
        deploy_docs(*arguments, env=hub.env(ref=f"refs/{ref}"))
    write_site(pages / "library", remote.files())

    button = page.locator(".bd-header .version-switcher__button").first
    page.goto(f"{url}/#axpy")
    page.wait_for_url(f"{url}/stable/#axpy")
    page.goto(f"{url}/stable/api.html")
    assert "for two float32 tensors" in page.inner_text("article")
    button.filter(has_text="v0.10.0 (stable)").click()
    menu = page.locator(".version-switcher__menu.show a")
    assert menu.all_inner_texts() == ["main", "v0.10.0 (stable)", "v0.9.0"]
    menu.last.click()
    page.wait_for_url(f"{url}/v0.9.0/api.html")
    button.filter(has_text="v0.9.0").wait_for()
