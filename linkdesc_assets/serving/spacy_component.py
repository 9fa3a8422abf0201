"""The spaCy component: `nlp.add_pipe("linkdesc")` links and describes a pipeline's entities, or finds them itself."""

from collections.abc import Iterable, Iterator

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

from linkdesc_assets.text.visible import visible

SPANS_KEY = "linkdesc"
FIELDS = ("words", "kind", "article", "candidates")  # of a mention. Each is a span's extension, as in `span._.words`
_CONFIG = {"model": None, "find": None, "words": 10, "min_score": None, "candidates": 0, "device": None}


@Language.factory("linkdesc", default_config=_CONFIG, assigns=["doc.ents", "doc.spans", "token.ent_kb_id"])
class Linker:
    """Sets `doc.ents` with their `kb_id_`, and the same mentions as `doc.spans["linkdesc"]`.

    `model` is what `Describer.load` takes, by default the project's published model. With `find` unset, it finds the
    mentions of a document that no earlier component has looked for entities in.
    """

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: str | None,
        find: bool | None,
        words: int,
        min_score: float | None,
        candidates: int,
        device: str | None,
    ) -> None:
        from linkdesc_assets.inference.describer import Describer  # spaCy imports this module for every pipeline
        from linkdesc_assets.settings import load_settings
        from linkdesc_assets.stages.layout import path_of

        self.name, self.find = name, find
        self.describer = Describer.load(model or path_of(load_settings(), "published_model"), device=device)
        self.language = "" if nlp.lang == "xx" else nlp.lang
        self.words, self.min_score, self.candidates = words, min_score, candidates
        for field in FIELDS:
            if not Span.has_extension(field):
                Span.set_extension(field, default=None)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        """Yield the documents, which are read in batches."""
        for batch in minibatch(docs, batch_size):
            given = list(map(self._entities, batch))
            results = self.describer.describe(
                [doc.text for doc in batch],
                [None if spans is None else [(span.start_char, span.end_char) for span in spans] for spans in given],
                marks=False,
                language=self.language,
                words=self.words,
                min_score=self.min_score,
                candidates=self.candidates,
            )
            for doc, entities, result in zip(batch, given, results, strict=True):
                spans: list[Span] = []
                for nth, mention in enumerate(result["mentions"]):
                    article = mention["article"]
                    label = entities[nth].label_ if entities else (mention["kind"] or "other").upper()
                    kb_id = (article.get("id") or article["qid"] or article["title"]) if article else ""
                    kb_id, span_id = (kb_id or entities[nth].kb_id_, entities[nth].id_) if entities else (kb_id, "")
                    span = doc.char_span(
                        mention["start"], mention["end"], label, kb_id, alignment_mode="expand", span_id=span_id
                    )
                    assert span is not None
                    if spans and (spans[-1].start, spans[-1].end) == (span.start, span.end):
                        continue  # two mentions in one token: spaCy keeps one set of extensions for it
                    for field in FIELDS:
                        span._.set(field, mention.get(field))
                    spans.append(span)
                doc.spans[SPANS_KEY] = spans
                blank = [] if entities is None else [span for span in doc.ents if not visible(span.text).text.strip()]
                doc.set_ents(filter_spans(spans + blank))  # spaCy's tokens can be wider than a mention
                yield doc

    def _entities(self, doc: Doc) -> list[Span] | None:
        """Return the entities to describe, or None if they are to be found."""
        is_found = not doc.has_annotation("ENT_IOB") if self.find is None else self.find
        return None if is_found else [span for span in doc.ents if visible(span.text).text.strip()]
