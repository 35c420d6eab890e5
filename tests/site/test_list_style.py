import pytest

from torchship.site.versions import ListStyle, own_url


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("v0.16.2 (stable)", "v0.16.2", "v0.17 (stable)"),
        ("v0.16.2 [Stable release]", "v0.16.2", "v0.17 [Stable release]"),
        ("stable (0.16.2)", "v0.16.2", "stable (0.17)"),
        ("stable", "v0.16", "stable"),
    ],
)
def test_the_stable_label_moves_in_the_lists_own_style(name, before, after):
    stable = {"version": "0.16", "name": name, "url": "https://h/demo/stable/"}
    style = ListStyle.of(
        [stable, {"version": "0.15", "name": "v0.15.0", "url": "https://h/demo/0.15/"}]
    )
    assert style.title("0.16", name) == before
    assert style.stable_name(style.title("0.17")) == after
    assert (style.base, style.stable_url) == ("https://h/demo/", stable["url"])
    assert own_url(stable["url"], "0.16") == "https://h/demo/0.16/"
