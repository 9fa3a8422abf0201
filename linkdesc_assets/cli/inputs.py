"""The commands' input, parsed: from their arguments, or from the lines of a file."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from linkdesc_assets.cli.lines import Bursts, errors_in, read_blocks, read_bursts, within_limit
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.text.spans import MOST_CHARACTERS, Marked, Mention, checked, to_marked, to_mention
from linkdesc_assets.text.tables import FORMATS

if TYPE_CHECKING:
    from linkdesc_assets.serving.tables import TableJob

_CELL = r'(?:"((?:[^"]|"")*+)"|([^\t]+))'  # as a spreadsheet quotes it, or else plain
_TWO_CELLS = re.compile(rf"{_CELL}\t{_CELL}\t*")


def _parsed[T](texts: Sequence[str], source: str | None, parse: Callable[[str], T]) -> Bursts[T]:
    """Return the arguments or the file's lines, parsed."""
    if tuple(texts) == ("-",) and not source:
        texts, source = (), "-"
    if bool(texts) == bool(source):
        raise LinkdescError("give either the text, or --input FILE (- for standard input)")
    return read_bursts(source, parse) if source else iter([iter([parse(text) for text in texts])])


def page_of(source: str) -> str:
    """Return the file's whole text, with each line end as an LF."""
    text = ""
    with errors_in(source):
        for block in filter(None, read_blocks(source)):
            if len(text := text + block) > 2 * MOST_CHARACTERS:
                break
        return checked(within_limit(MOST_CHARACTERS, re.sub(r"\r\n?", "\n", text)))


def questions_of(source: str) -> Bursts[tuple[str, str]]:
    """Return questions with their pages. A blank line has neither."""

    def pair(line: str) -> tuple[str, str]:
        if not line.strip():
            return "", ""
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise LinkdescError(f"it is not JSON in UTF-8: {error.msg}, at character {error.pos + 1}") from None
        fields = {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
        if not all(isinstance(fields.get(key), str) for key in ("question", "page")):
            raise LinkdescError('expected an object with the texts "question" and "page"')
        return checked(fields["question"]), checked(fields["page"])

    return read_bursts(source, pair, 8 * MOST_CHARACTERS)  # an escaped character takes six


def table_of(
    texts: Sequence[str], source: str | None, column: str | None, output: Path | None, as_json: bool
) -> TableJob | None:
    """Return the job for an input that is a table, or None for any other."""
    if not (column or output or Path(source or "").suffix.lower() in FORMATS):
        return None
    if texts or source in (None, "-"):
        raise LinkdescError("a table needs --input FILE and --column NAME, and no other text")
    from linkdesc_assets.serving.tables import TableJob

    return TableJob(Path(str(source)), column, output, as_json)


def texts_to_describe(texts: Sequence[str], source: str | None, marks: bool = True) -> Bursts[Marked]:
    """Return each text with its marked spans. Without `marks` it has none."""
    return _parsed(texts, source, to_marked if marks else lambda text: Marked(checked(text), []))


def mentions_of(texts: Sequence[str], source: str | None) -> list[Mention | None]:
    """Return each text's one mention, or None for a blank line."""
    return list(chain.from_iterable(_parsed(texts, source, lambda line: to_mention(line) if line.strip() else None)))


def pairs_to_compare(texts: Sequence[str], source: str | None) -> Bursts[list[Mention]]:
    """Return each line's two mentions, or an empty list for a blank line."""

    def pair(sides: Sequence[str]) -> list[Mention]:
        if len(sides) != 2:
            raise LinkdescError(f"expected two texts (in a file, split by a tab); found {len(sides)}")
        return list(map(to_mention, sides))

    if texts and not source and tuple(texts) != ("-",):
        return iter([iter([pair(texts)])])
    return _parsed(texts, source, lambda line: pair(cells) if "".join(cells := _cells(line)).strip() else [])


def _cells(line: str) -> list[str]:
    """Return a line's texts. Unlike the csv module, this unquotes only a cell that is quoted whole."""
    if not (match := _TWO_CELLS.fullmatch(line)):
        return line.rstrip("\t").split("\t")
    return [plain or quoted.replace('""', '"') for quoted, plain in (match.group(1, 2), match.group(3, 4))]
