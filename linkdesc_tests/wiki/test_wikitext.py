import json

import pytest

from linkdesc_assets.wiki.languages import Site
from linkdesc_assets.wiki.wikitext import parser_for


def parse(wikitext, language="en", namespaces=()):
    return parser_for(Site(language, namespaces)).parse(wikitext.encode())


def links_of(prose):
    return [[prose.text[start:end], target] for start, end, target in zip(*prose[1:], strict=True)]


@pytest.mark.parametrize("name", ["wikitext", "wikitext-scripts"])
def test_public_cases(shared, name):
    cases = [json.loads(line) for line in (shared / f"cases/{name}.jsonl").read_text("utf-8").splitlines()]
    assert cases
    for case in cases:
        prose = parse(case["wikitext"], case["language"])
        text = " ".join(prose.text.split())
        assert text == case.get("text", text)
        assert all(words in text for words in case.get("keeps", [])), text
        assert links_of(prose) == case["links"]


SENTENCE = "The weavers of the valley sold their cloth at the autumn fair, and bought wool for the winter."


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("One\nline.\n\nTwo.\n== Part ==\nThree.\n----\nFour.", "One line.\nTwo.\nThree.\nFour."),
        ("One\n<!-- note -->\nline.<!-- never closed\n\nGone.", "One line."),
        ("Before.\n:{|\n|a\n{|\n|b\n|}\ninner text\n|}\nAfter.", "Before.\nAfter."),
        ("Before.<table><tr><td><table><tr><td>a</table>b</table>After.", "Before.\nAfter."),
        ("{|\n|never closed\n!head\n\nProse.", "Prose."),
        ("{{Box\n|a={{b|{{{c}}}}}\n|d=\ntext\n}}\nProse.", "Prose."),
        (f"* short\n* {SENTENCE}<ref>a</ref>\n* ''Book'' {SENTENCE}\n* {{{{cite}}}} {SENTENCE}", SENTENCE),
        (f"* Ada, B. (1999). {SENTENCE}\n* {SENTENCE} ISBN 1.\n* [http://a.example a] {SENTENCE}", ""),
        ("'''Notes'''\n\n1984\n\nProse.", "Prose."),
        ("A<gallery>\nFile:a.png|b\n</gallery> c<REF group=n>d</Ref >.", "A c."),
        ('Wool,<ref name="a/b"/> flax<ref name="c". Silk<ref>never closed\n\nHemp.', "Wool, flax. Silk\nHemp."),
        ("<div>One.</div><blockquote>Two <small>words</small>.</blockquote>", "One.\nTwo words."),
        ("If a < b and c > d, type <name>.", "If a < b and c > d, type <name>."),
        ("It is 10<sup>6</sup> km<sup>2</sup>.", "It is 10^6 km2."),
        (r"Let <math>2\pi r^{2}</math> be <math>\frac{a}{b}</math>.", "Let 2π r^2 be."),
        ("<nowiki>''{{a}}'' <ref> &amp;</nowiki> stays.", "''{{a}}'' <ref> & stays."),
        ("A&nbsp;b&#160;&#10;c&shy;d &lt;b&gt; R&copy &amp;lt;", "A b cd <b> R&copy &lt;"),
        ("'''''Loom''''' and '''Ada''''s and l'''Odyssée''.", "Loom and Ada's and l'Odyssée."),
        ("See [http://a.example] and [//b.example the ''site''].", "See and the site."),
        ("A [[Image:a.png|thumb|b [[c|d]] [http://e.example f]]] loom.", "A loom."),
        ("-{zh-hans:软件;zh-hant:軟體}-和-{面}-。", "软件和面。"),
    ],
)
def test_text(wikitext, text):
    assert parse(wikitext).text == text


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("Ada ({{x}}; born 1950) wove.", "Ada (born 1950) wove."),
        ("Ada (born 1950; {{x}}) wove.", "Ada (born 1950) wove."),
        ("Ada ([[Welsh]]: {{x}}, pronounced {{y}}), a weaver.", "Ada, a weaver."),
        ("Ada (a; Welsh: {{x}}; b) wove.", "Ada (a; b) wove."),
        ("Wool, {{x}}, {{y}}, and flax, {{z}}.", "Wool, and flax."),
        ("Wool {{x}} {{y}} and “{{z}}” flax {{x}}.", "Wool and flax."),
        ("Wool. {{x}}. Flax.", "Wool. Flax."),
        ("{{x}}, wool.", "wool."),
        ("La laine{{x}} ; le lin.", "La laine ; le lin."),
        ("羊毛（{{x}}，{{y}}）很好。", "羊毛很好。"),
        ("Call f() now.", "Call f() now."),
    ],
)
def test_what_is_removed_leaves_no_loose_punctuation(wikitext, text):
    assert parse(wikitext).text == text


@pytest.mark.parametrize(
    ("language", "wikitext", "text", "links"),
    [
        ("en", "[[loom]]<nowiki/>s, [[loom]]<ref/>s", "looms, looms", [["loom", "Loom"]] * 2),
        ("en", "''[[loom]]''s, [[loom]]S", "looms, loomS", [["loom", "Loom"]] * 2),
        ("en", "a[[loom| the ''big''\none ]]. [[b|{{x}}]]", "a the big one .", [["the big one", "Loom"]]),
        ("en", "[[:loom]] [[:Category:Looms|c]] [[wikt:warp|w]] [[:de:A|d]]", "loom c w d", [["loom", "Loom"]]),
        ("en", "A [[_]] [[%23b]] [[a<b]] [[c|[d]]]", "A _ %23b a<b [d]", [["[d]", "C"]]),
        ("en", "[http://a.example a [[loom]] site]", "a loom site", [["loom", "Loom"]]),
        ("en", "A [[b|“{{x}}” loom]]", "A loom", [["loom", "B"]]),
        ("en", "A [[broken|link and a [[loom]].", "A link and a loom.", [["loom", "Loom"]]),
        ("fr", "[[tiss]]ée [[fichier:a.png]][[Catégorie:B]]", "tissée", [["tissée", "Tiss"]]),
        ("ru", "[[файл:a.png|б]][[Участник:В|г]] [[ёж]]ём", "г ёжём", [["ёжём", "Ёж"]]),
        ("pl", "[[Plik:a.png|b]][[krosn]]ę", "krosnę", [["krosnę", "Krosn"]]),
        ("hi", "[[नदी]]यों में", "नदीयों में", [["नदीयों", "नदी"]]),
        ("ja", "[[織機]]を使う", "織機を使う", [["織機", "織機"]]),
        ("zh", "[[织机]]abc", "织机abc", [["织机", "织机"]]),
    ],
)
def test_links(language, wikitext, text, links):
    prose = parse(wikitext, language)
    assert (prose.text, links_of(prose)) == (text, links)


def test_namespaces_of_the_dump_count():
    prose = parse("A [[Pikcha:a.png|b]] [[Toktok:C|d]].", "xx", ((6, "Pikcha"), (1, "Toktok")))
    assert (prose.text, prose.targets) == ("A d.", [])


@pytest.mark.parametrize(
    ("language", "wikitext", "is_disambiguation"),
    [
        ("en", "Loom may be: {{Disambiguation|geo}}", True),
        ("en", "Loom{{disambiguation needed}} <!-- {{disambig}} -->", False),
        ("xx", "Loom __DISAMBIG__", True),
        ("de", "{{Begriffsklärung}}", True),
        ("de", "{{Begriffsklärungshinweis}} Text.", False),
        ("fr", "{{Homonymie}}", True),
        ("fr", "{{Voir homonymes|A}} Texte.", False),
        ("ru", "{{Неоднозначность}}", True),
        ("ja", "{{Aimai}}", True),
    ],
)
def test_disambiguation_pages_have_no_prose(language, wikitext, is_disambiguation):
    assert (parse(wikitext, language) is None) == is_disambiguation
