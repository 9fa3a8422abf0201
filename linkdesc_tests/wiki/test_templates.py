import tomllib
from importlib.resources import files

import pytest

from linkdesc_assets.wiki.languages import Site, language_of
from linkdesc_assets.wiki.markup import any_name, compile_pattern
from linkdesc_assets.wiki.wikitext import parser_for


@pytest.mark.parametrize(
    ("language", "call", "words"),
    [
        ("en", "{{formatnum:1234567.5}}", "1,234,567.5"),
        ("en", "{{Convert|3|to|4|m|ft|abbr=on}}", "3 to 4 m"),
        ("en", "{{cvt|6|ft|2|in|m}}", "6 ft 2 in"),
        ("en", "{{convert|20|C|0}}", "20 °C"),
        ("en", "{{frac|2|3|4}} {{frac|8}}", "2 3/4 1/8"),
        ("en", "{{As of|2020|5}}, {{as_of|2020|lc=y}}", "As of May 2020, as of 2020"),
        ("en", "{{birth-date|1950|3|9}}", "9 March 1950"),
        ("en", "{{HMS|Loom|1900}}", "HMS Loom"),
        ("en", "{{km to mi|5}}", "5 km"),
        ("en", "{{nowrap|1=a = b}}", "a = b"),
        ("en", "{{ nowrap\n|{{lang|fr|{{small|métier}}{{cn|date=May}}}}}}", "métier"),
        ("en", '{{nowrap|<span title="a">[[b|c]]</span>}}', "c"),
        ("en", "{{nihongo|loom|織機,|shokki}} {{nihongo|loom}}", "loom (織機) loom"),
        ("en", "''Loom''{{'}}s", "Loom's"),
        ("en", "a {{citation|title=Looms}} b", "a b"),
        ("fr", "{{Citation|un [[métier|outil]]}}", "« un outil »"),
        ("fr", "{{Unité|12345.6|km|2}}", "12 345,6 km2"),
        ("fr", "{{date|2|8|1901|en sport}}, {{date||mai|1902}}", "2 août 1901, mai 1902"),
        ("fr", "{{s-|XIX|e}}, {{-s|I}}", "XIXe siècle, Ier siècle av. J.-C."),
        ("fr", "{{XIIe siècle}}, {{1er}}, 3{{e}}", "XIIe siècle, 1er, 3e"),
        ("fr", "{{Lien|trad=Loom|fr=Métier|texte=métiers}}", "métiers"),
        ("ru", "{{lang-en|loom}}", "loom"),
        ("ru", "{{Нп5|Станок|станка|en|Loom}} {{нп3|Нить||en|Yarn}}", "станка Нить"),
        ("ru", "{{Нихонго|станок|織機}}", "станок (織機)"),
        ("it", "{{Senza fonte|un telaio}}", "un telaio"),
        ("de", "{{enS|loom}}", "loom"),
        ("sw", "{{lang|en|loom}} {{formatnum:1234}}", "loom 1234"),
    ],
)
def test_inline_templates_keep_their_words(language, call, words):
    assert parser_for(Site(language)).parse(f"Is {call} so".encode()).text == f"Is {words} so"


@pytest.mark.parametrize(
    "language", tomllib.loads((files("linkdesc_assets.wiki") / "templates.toml").read_text("utf-8"))
)
def test_patterns_for_names_capture_nothing(language):
    """The number of the group that matches is what picks a template's form."""
    assert compile_pattern(any_name(language_of(Site(language)).templates)).groups == 0
