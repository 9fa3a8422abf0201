"""NIF: entity linking in Turtle. Phrases have offsets into a context, which may lie in a broader context."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.benchmark_files.linking import Document, Linking
from linkdesc_assets.evaluation.benchmark_files.sources import Source, require
from linkdesc_assets.evaluation.benchmark_files.turtle import read_turtle
from linkdesc_assets.wiki.titles import normalize_title

_ARTICLE = re.compile(
    r"https?://(?:([a-z-]+)\.wikipedia\.org/wiki|(?:([a-z-]+)\.)?dbpedia\.org/(?:resource|page))/(.+)"
)
_OTHER_WIKI = re.compile(r"https?://[^/]*\b(?:wikipedia|dbpedia|wikidata)\.org/")
_PHRASE = re.compile(r"^<([^>\n]*)>(?=\s+a\s[^;<]*:Phrase\b)", re.MULTILINE)
_NO_ARTICLE = "NotInLexico"  # the title that the NIFify annotation tool gives to what Wikipedia lacks


def read(path: Path) -> Iterator[tuple[str, Path, Linking]]:
    """Yield the documents of each file."""
    for source in require(path, ".ttl", ".ttl.gz", ".nif", ".nif.gz"):
        yield source.stem, source.path, _Corpus(_phrases_apart(source)).linking()


def _phrases_apart(source: Source) -> Source:
    """Rename each phrase whose address is taken: some files make it of offsets that start again in each sentence."""
    seen = Counter[str]()

    def rename(match: re.Match[str]) -> str:
        seen[match[1]] += 1
        return match[0] if seen[match[1]] == 1 else f"<{match[1]}({seen[match[1]]})>"

    return Source(source.path, _PHRASE.sub(rename, source.text).encode())


class _Corpus:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.nodes = read_turtle(source)

    def linking(self) -> Linking:
        """Return the outermost contexts, sorted by address, each with the phrases of all the contexts within it."""
        links: dict[str, dict[tuple[int, int], frozenset[tuple[str, str]]]] = {
            node: {} for node in sorted(self.nodes) if "isString" in self.nodes[node] and not self._broader(node)
        }
        for node, properties in sorted(self.nodes.items()):
            if "taIdentRef" in properties or any(kind.endswith("#Phrase") for kind in properties.get("type", [])):
                document, start, end = self._locate(node)
                links[document][start, end] = links[document].get((start, end), frozenset()) | self._titles(node)
        if not any(links.values()):
            raise self.source.error(1, "no NIF phrases found")
        return Linking(
            [
                Document(self._value(document, "isString"), [(*span, spans[span]) for span in sorted(spans)])
                for document, spans in links.items()
            ]
        )

    def _locate(self, phrase: str) -> tuple[str, int, int]:
        """Return a phrase's outermost context, and its offsets there."""
        context = self._value(phrase, "referenceContext")
        if "isString" not in self.nodes.get(context, {}):
            raise self._error(phrase, f"its context <{context}> has no text")
        text = self._value(context, "isString")
        start, end = self._offset(phrase, "beginIndex"), self._offset(phrase, "endIndex")
        if not start < end <= len(text):
            raise self._error(phrase, f"offsets {start} to {end} mark nothing in {len(text)} characters")
        if text[start:end] not in (anchors := self.nodes[phrase].get("anchorOf", [text[start:end]])):
            raise self._error(phrase, f"offsets {start} to {end} give {text[start:end]!r}, not {anchors[0]!r}")
        seen = {context}
        while broader := self._broader(context):
            shift = self._offset(context, "beginIndex")
            if broader in seen or not self._value(broader, "isString").startswith(text, shift):
                raise self._error(context, f"its text is not at offset {shift} of a broader context")
            seen.add(broader)
            context, text, start, end = broader, self._value(broader, "isString"), start + shift, end + shift
        return context, start, end

    def _broader(self, context: str) -> str | None:
        named = self.nodes[context].get("broaderContext", [])
        return min((node for node in named if node != context and "isString" in self.nodes.get(node, {})), default=None)

    def _titles(self, phrase: str) -> frozenset[tuple[str, str]]:
        addresses = self.nodes[phrase].get("taIdentRef", [])
        matches = filter(None, map(_ARTICLE.match, addresses))
        titles = frozenset((match[1] or match[2] or "en", normalize_title(match[3])) for match in matches)
        if not titles and (foreign := min(filter(_OTHER_WIKI.match, addresses), default=None)):
            raise self._error(phrase, f"<{foreign}> is not an article of a Wikipedia or DBpedia")
        return frozenset(page for page in titles if page[1] != _NO_ARTICLE)

    def _offset(self, node: str, name: str) -> int:
        if not (value := self._value(node, name)).isdecimal():
            raise self._error(node, f"nif:{name} must be a whole number, not {value!r}")
        return int(value)

    def _value(self, node: str, name: str) -> str:
        if len(values := self.nodes[node].get(name, [])) != 1:
            raise self._error(node, f"expected one nif:{name}, found {len(values)}")
        return values[0]

    def _error(self, node: str, cause: str) -> LinkdescError:
        return self.source.error(self.source.line_of(f"\n<{node}>", f"<{node}>"), f"<{node}>: {cause}")
