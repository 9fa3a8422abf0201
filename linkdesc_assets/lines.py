"""The commands' input lines and their printed results."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.progress import progress
from linkdesc_assets.spans import MOST_CHARACTERS, Marked, Mention, checked, to_marked, to_mention

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer
    from linkdesc_assets.inference.results import Article, Description, Sense, Word
    from linkdesc_assets.qa.answerer import Answers

T = TypeVar("T")
PAIRS_AT_ONCE = 512
_CONTROL = dict.fromkeys([*range(32), *range(127, 160)], " ")  # in a table, users' text must not steer the terminal


def _parsed(texts: Sequence[str], source: str | None, parse: Callable[[str], T]) -> Iterator[T]:
    """The arguments or the file's lines. A fault in the first is raised at once, before any model is loaded."""
    if tuple(texts) == ("-",) and not source:
        texts, source = (), "-"
    if bool(texts) == bool(source):
        raise LinkdescError("give either the text, or --input FILE (- for standard input)")
    return _begun(_file_lines(source, parse) if source else iter([parse(text) for text in texts]))


def _begun(items: Iterator[T]) -> Iterator[T]:
    return chain(list(islice(items, 1)), items)


def _opened(source: str) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 become surrogates, so that they are refused with their place."""
    return io.TextIOWrapper(
        sys.stdin.buffer if source == "-" else Path(source).open("rb"), "utf-8-sig", "surrogateescape"
    )


@contextmanager
def _within(source: str, place: str = "") -> Iterator[None]:
    try:
        yield
    except LinkdescError as error:
        raise LinkdescError(f"{'standard input' if source == '-' else source}{place}: {error}") from None


def _file_lines(source: str, parse: Callable[[str], T], longest: int = MOST_CHARACTERS) -> Iterator[T]:
    with _opened(source) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(longest + 1), ""), 1):
            with _within(source, f", line {number}"):
                if len(line := line.removesuffix("\n")) > longest:
                    raise LinkdescError(f"it is longer than the limit of {longest:,} characters: split it")
                item = parse(line)
            yield item


def page_of(source: str) -> str:
    with _opened(source) as stream, _within(source):
        if len(text := stream.read(MOST_CHARACTERS + 1)) > MOST_CHARACTERS:
            raise LinkdescError(f"it is longer than the limit of {MOST_CHARACTERS:,} characters: split it")
        return checked(text)


def questions_of(source: str) -> Iterator[tuple[str, str]]:
    """Questions and their pages. A blank line has neither."""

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

    return _begun(_file_lines(source, pair, 8 * MOST_CHARACTERS))  # an escaped character takes six


def texts_to_describe(texts: Sequence[str], source: str | None) -> Iterator[Marked]:
    return _parsed(texts, source, to_marked)


def mentions_of(texts: Sequence[str], source: str | None) -> list[Mention | None]:
    """None for a blank line."""
    return list(_parsed(texts, source, lambda line: to_mention(line) if line.strip() else None))


def pairs_to_compare(texts: Sequence[str], source: str | None) -> Iterator[list[Mention]]:
    """An empty list for a blank line."""

    def pair(sides: Sequence[str]) -> list[Mention]:
        if len(sides) != 2:
            raise LinkdescError(f"expected two texts (in a file, split by a tab); found {len(sides)}")
        return list(map(to_mention, sides))

    if texts and not source and tuple(texts) != ("-",):
        return iter([pair(texts)])
    return _parsed(texts, source, lambda line: pair(line.rstrip("\t").split("\t")) if line.strip() else [])


def _json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def _plain(text: str) -> str:
    return text.translate(_CONTROL)


def _listed(words: Iterable["Word"]) -> str:
    return ", ".join(word["word"] for word in words)


def _named(article: "Article | None") -> str:
    return f"  → {article['title']}{f' ({qid})' if (qid := article['qid']) else ''}" if article else ""


def print_descriptions(results: Iterable["Description"], as_json: bool) -> None:
    for result in progress(results, desc="describing", unit=" texts", disable=sys.stdout.isatty()):
        if as_json:
            _json(result)
            continue
        if result["text"].strip() and not result["mentions"]:
            print("(no mention of a known article; mark a span with [[ ]] to describe it)")
        width = max([16, *(len(mention["text"]) for mention in result["mentions"])])
        for mention in result["mentions"]:
            print(_plain(f"{mention['text']:{width}}  {_listed(mention['words'])}{_named(mention['article'])}"))


def print_answers(results: Iterable["Answers"], as_json: bool, several: bool) -> None:
    for result in progress(results, desc="answering", unit=" questions", disable=sys.stdout.isatty()):
        if as_json:
            _json(result)
            continue
        long, short = result["long"], result["short"]
        if not result["question"].strip():
            continue
        rows = [result["question"]] * several
        if short:
            rows.append(f"short  {short['score']:.2f}  {short['text']}")
            rows += [f"{'':13}{_listed(short['words'])}{_named(short['article'])}"] if "words" in short else []
        rows.append(f"long   {long['score']:.2f}  {long['text']}" if long else "The page holds no answer.")
        print(*map(_plain, rows + [""] * several), sep="\n")


def print_comparisons(pairs: Iterable[list[Mention]], describer: "Describer", language: str, as_json: bool) -> None:
    pairs = iter(progress(pairs, desc="comparing", unit=" pairs", disable=sys.stdout.isatty()))
    while batch := list(islice(pairs, PAIRS_AT_ONCE)):
        filled = list(filter(None, batch))
        results = iter(describer.compare([pair[0] for pair in filled], [pair[1] for pair in filled], language=language))
        for pair in batch:
            result: Any = next(results) if pair else {"similarity": None, "same": None}
            if as_json:
                _json(result)
            elif pair:
                verdict = "same" if result["same"] else "different"
                print(_plain(f"{verdict:9}  {result['similarity']:5.2f}  {pair[0].anchor} / {pair[1].anchor}"))


def print_senses(lines: Sequence[Mention | None], results: Sequence["Sense"], as_json: bool) -> None:
    if as_json:
        remaining = iter(results)
        for line in lines:
            _json(next(remaining) if line else {"text": "", "start": None, "end": None, "sense": None, "words": []})
        return
    last = None
    for result in sorted(results, key=lambda result: result["sense"]):
        if result["sense"] != last:
            print(f"sense {(last := result['sense'])}: {_listed(result['words'])}")
        print(_plain(f"    {Mention(result['text'], result['start'], result['end']).marked()}"))


def print_figures(figures: Sequence[Any], as_json: bool) -> None:
    width = max((len(one["measure"]) + len(one["subset"]) for one in figures), default=0) + 2
    for one in figures:
        if as_json:
            _json(one)
        else:
            name = f"{one['subset']}: {one['measure']}"
            print(
                _plain(
                    f"{name:{width}}  {one['value']:.3f}  ({one['low']:.3f}–{one['high']:.3f}, n = {one['count']:,})"
                )
            )
