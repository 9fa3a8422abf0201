import pytest

from linkdesc_assets.wiki.titles import normalize_title


@pytest.mark.parametrize(
    ("raw", "title"),
    [
        (" river__delta\u00a0fan ", "River delta fan"),
        ("Caf%C3%A9", "Café"),
        ("100% wool", "100% wool"),
        ("cafe\u0301", "Café"),
        ("Salt &amp; pepper", "Salt & pepper"),
        ("R&copy", "R&copy"),
        ("A&notable;", "A&notable;"),
        ("\u200eloom\u200f", "Loom"),
        (": loom", "Loom"),
        ("Loom: a history", "Loom: a history"),
        ("loom #Parts", "Loom"),
        ("Weaver&#39;s knot", "Weaver's knot"),
        ("#Parts", ""),
        ("iPod", "IPod"),
        ("ёж", "Ёж"),
        ("ßx", "ßx"),
        ("თბილისი", "თბილისი"),
        ("ǆem", "ǅem"),
    ],
)
def test_normalize_title(raw, title):
    assert normalize_title(raw) == title
    assert normalize_title(title) == title
