import csv
import io
import os
import sys
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdesc_assets import cli
from linkdesc_assets.cli import inputs, lines
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS


def read(parse, content):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return list(chain.from_iterable(parse((), "-")))


def texts(content):
    return [marked.text for marked in read(inputs.texts_to_describe, content)]


def pairs(text):
    return [[mention.marked() for mention in pair] for pair in read(inputs.pairs_to_compare, text.encode())]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"a\rb\nc\n", ["a\rb", "c"]),
        (b"\xef\xbb\xbfa\rb\r\n\r\nc\rd", ["a\rb", "", "c\rd"]),
        (b"a\r\r\nb\r\r\n", ["a", "b"]),
        (b"a\r\rb\r", ["a", "", "b"]),
        (b"a stray\0 NUL\n", ["a stray\0 NUL"]),
        (b"", []),
    ],
)
def test_only_line_ends_split_lines(content, expected):
    assert texts(content) == expected


def test_a_character_or_a_crlf_can_lie_across_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1)
    assert texts("\ufeffé😀\r\nb\r\n".encode()) == ["é😀", "b"]


@pytest.mark.parametrize("content", [b"a\rb", b"a\r" * MOST_CHARACTERS], ids=["short", "long"])
def test_cr_that_may_end_lines_is_named(content):
    with pytest.raises(LinkdescError, match=r"line 1: it has CR .* and no LF"):
        texts(content)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["In [[Paris]].\nIn Rome.\n", "Москва\n", "Я живу в Москве", "他住在[[北京]]。\n"])
def test_utf16_is_named(text, encoding, tmp_path):
    with pytest.raises(LinkdescError, match="looks like UTF-16"):
        texts(text.encode(encoding))
    (tmp_path / "page").write_text(text, encoding)
    with pytest.raises(LinkdescError, match="looks like UTF-16"):
        inputs.page_of(str(tmp_path / "page"))


cells = st.builds("{}[[a]]{}".format, *[st.text('b ,"\t', max_size=5)] * 2)


@settings(derandomize=True, max_examples=200)
@given(cells, cells, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_a_spreadsheets_cells_are_unquoted(first, second, quoting):
    csv.writer(file := io.StringIO(), "excel-tab", quoting=quoting).writerows([[first, second], ["", ""]])
    assert pairs(file.getvalue()) == [[first, second], []]


@pytest.mark.parametrize(
    "pair",
    [['"Go to the [[bank]]," she said.', '"No," he said, "the [[bank]]"'], ['"A [[bank]]', 'the [[bank]]"']],
)
def test_quotation_marks_in_plain_text_stay(pair):
    assert pairs("\t".join(pair) + "\t\n") == [pair]


def test_a_burst_ends_where_the_next_line_has_not_arrived(monkeypatch):
    source, sink = os.pipe()
    with os.fdopen(source) as stdin, os.fdopen(sink, "wb", 0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        writer.write(b"a\n" * 2000 + b"half")
        bursts = inputs.texts_to_describe((), "-")
        assert len(list(next(bursts))) == 2000
        writer.write(b" a line\n[[\n")
        burst = next(bursts)
        assert next(burst).text == "half a line"
        with pytest.raises(LinkdescError, match="line 2002: unbalanced"):
            next(burst)


def test_a_file_is_one_burst(tmp_path):
    (tmp_path / "in").write_text("a line of text\n" * 10_000)
    assert [len(list(burst)) for burst in inputs.texts_to_describe((), str(tmp_path / "in"))] == [10_000]


def exit_of(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["linkdesc", *arguments])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO()))
    with pytest.raises(SystemExit) as raised:
        cli.main()
    return raised.value.code


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["ask", "Why?", "--article", "Caf\udce9"], "the article's title"),
        (["ask", "Caf\udce9?", "--article", "Paris"], "the question"),
        (["describe", "[[Caf\udce9]]"], "a text"),
    ],
)
def test_an_argument_that_is_not_utf8_gets_one_line(monkeypatch, arguments, name):
    assert exit_of(monkeypatch, *arguments) == f"linkdesc: {name} is not valid UTF-8"


def test_an_interrupt_exits_with_130(monkeypatch):
    class Interrupted(io.BytesIO):
        def read1(self, size):
            raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Interrupted()))
    assert exit_of(monkeypatch, "describe", "-") == 130
