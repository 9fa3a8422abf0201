"""The commands' results: tables for people, and JSON lines."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import orjson

from linkdesc_assets.runtime.chunking import chunked
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.text.spans import Mention

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer
    from linkdesc_assets.inference.results import Article, Description, Sense, Word
    from linkdesc_assets.qa.answerer import Answers

PAIRS_AT_ONCE = 512
NARROWEST_COLUMN, WIDEST_COLUMN = 16, 60  # of mentions
KIND_COLUMN = len("organization")
ANSWER_INDENT = len("short  0.00  ")
_CONTROL = dict.fromkeys([*range(32), *range(127, 160)], " ")  # in a table, users' text must not steer the terminal


def answered[T, R](bursts: Iterable[T], answer: Callable[[T], Iterable[R]]) -> Iterator[R]:
    """Yield the results of each burst of input, and flush what was printed of them before waiting for the next."""
    for burst in bursts:
        yield from answer(burst)
        sys.stdout.flush()


def _json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def _plain(text: str) -> str:
    """Return the text with a space for each control character."""
    return text.translate(_CONTROL)


def _listed(words: Iterable[Word]) -> str:
    return ", ".join(word["word"] for word in words)


def _named(article: Article | None) -> str:
    return f"  → {_titled(article)}" if article else ""


def _titled(article: Article) -> str:
    ids = ", ".join(filter(None, [article["qid"], article.get("id")]))
    return f"{article['title']} ({ids})" if ids else article["title"]


def print_descriptions(results: Iterable[Description], as_json: bool) -> None:
    """Print a line for each mention, or one of JSON for each text."""
    for result in progress(results, desc="describing", unit=" texts", disable=sys.stdout.isatty()):
        if as_json:
            _json(result)
            continue
        if result["text"].strip() and not result["mentions"]:
            print("(no mention found; mark a span with [[ ]] to describe it)")
        longest = max((len(mention["text"]) for mention in result["mentions"]), default=0)
        width = min(max(longest, NARROWEST_COLUMN), WIDEST_COLUMN)
        for mention in result["mentions"]:
            kind = f"{mention['kind']:{KIND_COLUMN}}  " if mention["kind"] else ""
            print(_plain(f"{mention['text']:{width}}  {kind}{_listed(mention['words'])}{_named(mention['article'])}"))
            for candidate in mention.get("candidates", []):
                print(_plain(f"{'':{width}}  {candidate['score']:.2f}  {_titled(candidate)}"))


def print_answers(results: Iterable[Answers], as_json: bool, several: bool) -> None:
    """Print each question's answers. With `several`, the question heads them and a blank line follows."""
    for result in progress(results, desc="answering", unit=" questions", disable=sys.stdout.isatty()):
        if as_json:
            _json(result)
            continue
        long, short = result["long"], result["short"]
        if not result["question"].strip():
            continue
        rows = [result["question"]] if several else []
        if short:
            rows.append(f"short  {short['score']:.2f}  {short['text']}")
            if "words" in short:
                rows.append(f"{'':{ANSWER_INDENT}}{_listed(short['words'])}{_named(short['article'])}")
        rows.append(f"long   {long['score']:.2f}  {long['text']}" if long else "The page holds no answer.")
        print(*map(_plain, rows), sep="\n", end="\n\n" if several else "\n")


def print_comparisons(
    bursts: Iterable[Iterable[list[Mention]]], describer: Describer, language: str, as_json: bool
) -> None:
    """Compare each pair of mentions, and print the verdict. In JSON, a blank line gets one of nulls."""

    def compared(pairs: Iterable[list[Mention]]) -> Iterator[tuple[list[Mention], Any]]:
        for batch in chunked(pairs, PAIRS_AT_ONCE):
            firsts, seconds = ([pair[side] for pair in batch if pair] for side in (0, 1))
            results = iter(describer.compare(firsts, seconds, language=language))
            yield from ((pair, next(results) if pair else {"similarity": None, "same": None}) for pair in batch)

    rows = progress(answered(bursts, compared), desc="comparing", unit=" pairs", disable=sys.stdout.isatty())
    for pair, result in rows:
        if as_json:
            _json(result)
        elif pair:
            verdict = "same" if result["same"] else "different"
            print(_plain(f"{verdict:9}  {result['similarity']:5.2f}  {pair[0].anchor} / {pair[1].anchor}"))


def print_senses(lines: Sequence[Mention | None], results: Sequence[Sense], as_json: bool) -> None:
    """Print the texts under their senses. In JSON, each of the input's lines gets one, in order."""
    if as_json:
        remaining = iter(results)
        for line in lines:
            _json(next(remaining) if line else {"text": "", "start": None, "end": None, "sense": None, "words": []})
        return
    last = None
    for result in sorted(results, key=lambda result: result["sense"]):
        if result["sense"] != last:
            last = result["sense"]
            print(f"sense {last}: {_listed(result['words'])}")
        print(_plain(f"    {Mention(result['text'], result['start'], result['end']).marked()}"))


def print_figures(figures: Sequence[Any], as_json: bool) -> None:
    """Print a line of JSON for each figure, or else a row for each of the model's, with its baselines beside it."""
    rows: dict[str, list[str]] = {}
    for figure in figures:
        if as_json:
            _json(figure)
        elif figure["system"] == "model":
            cell = "{value:.3f}  ({low:.3f}–{high:.3f}, n = {count:,})".format(**figure)
            rows["{subset}: {measure}".format(**figure)] = [cell]
        elif cells := rows.get("{subset}: {measure}".format(**figure)):
            cells.append("{system} {value:.3f}".format(**figure))
    width = max(map(len, rows), default=0)
    for name, cells in rows.items():
        print(_plain("  ".join([name.ljust(width), *cells])))
