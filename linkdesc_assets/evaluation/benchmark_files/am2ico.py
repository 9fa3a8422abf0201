"""AM2iCo: a TSV file for each language and split, with two contexts that mark a <word>, and T or F."""

import re
from collections.abc import Iterator
from pathlib import Path

from linkdesc_assets.evaluation.benchmark_files.pairs import Pairs
from linkdesc_assets.evaluation.benchmark_files.sources import Source, require
from linkdesc_assets.text.spans import Mention

_HEADER = ["context1", "context2", "label"]
_TAG = re.compile("</?word>")


def read(path: Path) -> Iterator[tuple[str, Path, Pairs]]:
    """Yield the pairs of each file."""
    for source in require(path, ".tsv"):
        yield f"{source.path.parent.name}/{source.path.stem}", source.path, _pairs(source)


def _pairs(source: Source) -> Pairs:
    pairs = Pairs([], [], [])
    for number, line in source.lines():
        fields = [field.strip() for field in line.rstrip().split("\t")]  # quotes are text here, so this is no CSV
        if fields == _HEADER:
            continue
        if len(fields) != len(_HEADER):
            raise source.error(number, f"expected two contexts and a label, split by tabs; found {len(fields)} fields")
        *contexts, label = fields
        if label not in ("T", "F"):
            raise source.error(number, f"the label must be T or F, not {label!r}")
        for mentions, context in zip((pairs.first, pairs.second), contexts, strict=True):
            parts = _TAG.split(context)
            if _TAG.findall(context) != ["<word>", "</word>"] or not parts[1].strip():
                raise source.error(number, "each context must mark one word with <word> and </word>")
            mentions.append(Mention("".join(parts), len(parts[0]), len(parts[0]) + len(parts[1])))
        pairs.same.append(label == "T")
    if not pairs.same:
        raise source.error(1, "no pairs follow the header")
    return pairs
