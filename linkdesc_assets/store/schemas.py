"""The columns of every table. Offsets count characters; items are Wikidata numbers, without the Q."""

import pyarrow as pa

_LINK = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("target", pa.string())])

PARAGRAPHS = pa.schema(
    [("title", pa.string()), ("paragraph", pa.int32()), ("text", pa.string()), ("links", pa.list_(_LINK))]
)
PAGES = pa.schema([("title", pa.string()), ("redirect", pa.string()), ("disambiguation", pa.bool_())])
SITELINKS = pa.schema([("site", pa.string()), ("title", pa.string()), ("item", pa.int64())])
