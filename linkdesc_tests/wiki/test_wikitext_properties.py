"""Generated wikitext: links agree with wikitextparser's, any input gives sound spans, and time is linear."""

import random
import re
import time
from collections import Counter

import pytest
import wikitextparser
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets.wiki.languages import Site
from linkdesc_assets.wiki.titles import normalize_title
from linkdesc_assets.wiki.wikitext import parser_for

words = st.lists(st.sampled_from(["loom", "Wool", "été", "нить", "织机", "😀x", "a_b"]), min_size=1, max_size=3).map(
    " ".join
)
links = st.builds(
    "[[{}{}{}]]{}".format,
    words,
    st.sampled_from(["", "#Part", " (craft)", ": sequel"]),
    st.just("") | words.map("|{}".format) | words.map("|''{}''".format),
    st.sampled_from(["", "s", "'s", "."]),
)
WRAPPERS = ["{{box|a=%s}}", "{{nowrap|1=%s}}", "<!-- %s -->", "<small>%s</small>", "[[File:a.png|thumb|%s]]"]
pieces = st.recursive(
    words | links,
    lambda inner: st.builds(
        str.__mod__, st.sampled_from(WRAPPERS[:2] + WRAPPERS[3:]), st.lists(inner, min_size=1, max_size=3).map(" ".join)
    ),
    max_leaves=5,
)
outer = st.builds(str.__mod__, st.sampled_from(["%s", "%s", "<ref>%s</ref>", WRAPPERS[2], "\n\nThen %s"]), pieces)


def expected_links(wikitext):
    """The links that wikitextparser finds, less those that a reader does not see in the prose."""
    page = wikitextparser.parse(wikitext)
    hidden = [*page.comments, *page.get_tags("ref"), *(call for call in page.templates if call.name == "box")]
    hidden += [link for link in page.wikilinks if link.title.startswith("File:")]
    for link in sorted(page.wikilinks, key=lambda link: link.span):
        if not any(part.span[0] <= link.span[0] < part.span[1] for part in hidden):
            trail = re.match("[a-z]*", wikitext[link.span[1] :])[0]
            yield wikitextparser.parse(link.string).plain_text() + trail, normalize_title(link.title)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(outer, max_size=6).map(lambda parts: "Start " + " ".join(parts)))
def test_links_agree_with_wikitextparser(wikitext):
    text, *columns = parser_for(Site("en")).parse(wikitext.encode())
    found = [(text[start:end], target) for start, end, target in zip(*columns, strict=True)]
    assert found == list(expected_links(wikitext))


MARKUP = r"""
    {{ }} { } {{{ [[ ]] [ ] | = '' ''' ' ( ) , ; : . # _ __ * - & < > -{ }- « » （ ） a é х 字 😀 1 %0A
    {{x}} {{nowrap| {{convert| {{date| {{frac| {{formatnum: {{lang| [[a| [[a]] [[File:a| [[de: [http://a
    <ref> </ref> <ref <!-- --> <nowiki> </nowiki> <math> </math> <table> </table> <b <br> <p> \pi
    &nbsp; &#1; &#10; &#xD800; &amp; &#32; 。 、 ، ： 「 」 ال zh-cn: => {{(!}} {{!)}} {{!-}} {{Template:
"""
TOKENS = [*MARKUP.split(), " ", "\t", "\u00a0", "\u200e", "\n", "\n\n", "\n{|", "\n|}", "\n*", "\n=", "\n "]
TOKENS += ["\n|-", "\n==See also==", "\u2067"]


@pytest.mark.parametrize("language", ["en", "fr", "zh", "ar"])
def test_any_markup_gives_clean_text_and_sound_spans(language):
    rng, parser = random.Random(language), parser_for(Site(language))
    for _ in range(4000):
        wikitext = "".join(rng.choices([*rng.sample(TOKENS, 12), "[[a|", "]]", "b", " "], k=rng.randint(1, 30)))
        text, starts, ends, targets = parser.parse(wikitext.encode())
        assert not re.search(r"[\x00-\x09\x0b-\x1f]|[ \n]{2}|\A\s|\s\Z", text), repr(wikitext)
        assert len(starts) == len(ends) == len(targets)
        for previous_end, start, end, target in zip([0, *ends], starts, ends, targets, strict=False):
            anchor = text[start:end]
            assert previous_end <= start < end <= len(text), repr(wikitext)
            assert target and anchor == anchor.strip() and "\n" not in anchor, repr(wikitext)


@pytest.mark.parametrize(
    ("language", "frame"),
    [("en", "a %s"), ("ja", "\n|-\n%s"), ("en", "{{nowrap|[[a|b]] %s}}"), ("ar", "a (%s"), ("zh", "-{zh:%s}-")],
)
def test_time_is_linear(language, frame):
    parser = parser_for(Site(language))

    def seconds(wikitext):
        start = time.thread_time()
        parser.parse(wikitext.encode(), Counter())
        return time.thread_time() - start

    for unit in [*TOKENS, "{{a {{b}} ", "[[File:a|[[b]]", "<ref>a<ref/>", "{{x}}, ", "(a: {{x}}", "[http://a [[b]]"]:
        short, long = (frame % (unit * (size // len(unit))) for size in (2_000, 32_000))
        # Sixteen times the text would take 256 times as long if time were quadratic.
        assert any(seconds(long) < 64 * seconds(short) for _ in range(3)), repr(unit)
