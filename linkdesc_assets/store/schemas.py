"""The columns of every table. Offsets count characters; items are Wikidata numbers, without the Q."""

import pyarrow as pa

_LINK = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("target", pa.string())])

PARAGRAPHS = pa.schema(
    [("title", pa.string()), ("paragraph", pa.int32()), ("text", pa.string()), ("links", pa.list_(_LINK))]
)
PAGES = pa.schema([("title", pa.string()), ("redirect", pa.string()), ("disambiguation", pa.bool_())])
SITELINKS = pa.schema([("site", pa.string()), ("title", pa.string()), ("item", pa.int64())])
TITLES = pa.schema(
    [
        ("title", pa.string()),
        ("article", pa.string()),
        ("item", pa.int64()),
        ("english_title", pa.string()),
        ("disambiguation", pa.bool_()),
    ]
)
CONCEPTS = pa.schema(
    [("item", pa.int64()), ("title", pa.string()), ("links", pa.int64()), ("english_mentions", pa.int64())]
)

_SPAN = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("item", pa.int64()), ("concept", pa.bool_())])
ROWS = pa.schema([("language", pa.string()), ("page", pa.string()), ("text", pa.string()), ("spans", pa.list_(_SPAN))])

_MENTION = [("item", pa.int64()), ("text", pa.string()), ("start", pa.int32()), ("end", pa.int32())]
MENTIONS = pa.schema(_MENTION)
_ANSWER = pa.struct(
    [
        ("tokens", pa.list_(pa.int32())),
        ("logits", pa.list_(pa.float32())),
        ("log_normalizer", pa.float32()),
        ("rest_logit", pa.float32()),
    ]
)
TEACHER_CACHE = pa.schema([("key", pa.string()), ("answers", pa.list_(_ANSWER))])
FEATURES = pa.schema([*_MENTION, ("answers", pa.list_(_ANSWER))])

_DISTRIBUTION = [("indices", pa.list_(pa.int32())), ("mean", pa.list_(pa.float32()))]
DESCRIPTIONS = pa.schema([("item", pa.int64()), *_DISTRIBUTION, ("std", pa.list_(pa.float32())), ("count", pa.int64())])
MENTION_DESCRIPTIONS = pa.schema([*_MENTION, *_DISTRIBUTION])
VOCABULARY = pa.schema(
    [("id", pa.int32()), ("token", pa.string()), ("word", pa.string()), ("background", pa.float32())]
)
SENSE_VOCABULARY = pa.schema(
    [
        *VOCABULARY,
        ("pos", pa.string()),
        ("kind", pa.string()),
        ("words", pa.list_(pa.string())),
        ("weights", pa.list_(pa.float32())),
    ]
)
GLOSSES = pa.schema(_DISTRIBUTION)
SENSE_EXAMPLES = pa.schema([*_MENTION[1:], ("sense", pa.int32()), ("weight", pa.float32())])
FORMS = pa.schema([("form", pa.string()), ("as_noun", pa.bool_()), ("rate", pa.float32()), *_DISTRIBUTION])

NOUNS = pa.schema([("split", pa.string()), *_MENTION[1:], *((f"english_{name}", kind) for name, kind in _MENTION[1:])])

ALIASES = pa.schema([("key", pa.uint64()), ("item", pa.int64()), ("count", pa.int64()), ("title", pa.int8())])
ARTICLES = pa.schema(
    [
        ("item", pa.int64()),
        ("title", pa.string()),
        ("links", pa.int64()),
        ("names", pa.list_(pa.string())),
        *_DISTRIBUTION,
        ("id", pa.string()),  # a user's own. Format 1 lacks the column
    ]
)

_WORDS = pa.list_(pa.int32())  # the numbers of a first word, and of the one after the last
_ANNOTATION = pa.struct([("long", _WORDS), ("short", pa.list_(_WORDS)), ("yes_no", pa.bool_())])
QA_EXAMPLES = pa.schema(
    [
        ("id", pa.string()),
        ("question", pa.string()),
        ("text", pa.string()),
        ("tokenized", pa.bool_()),
        ("candidates", pa.list_(_WORDS)),
        ("annotations", pa.list_(_ANNOTATION)),
        ("similarity", pa.list_(pa.float32())),
    ]
)
