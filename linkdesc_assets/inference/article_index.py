"""The index of every article that a model can name: numpy files that are memory-mapped, so that any size opens fast."""

import os
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.aliases import Aliases

FOLDER = "index"
LEAST_MAPPED = 1 << 25  # bytes. A smaller file is read, and so survives being overwritten
TOPIC_SCALE = 127  # of a unit vector, in int8
ARTICLE_COLUMNS = {"items": np.int64, "links": np.int32, "wikis": np.int16, "is_name": np.bool_}
ALIAS_COLUMNS = {"alias_keys": np.uint64, "alias_items": np.int32, "alias_counts": np.int32, "alias_titles": np.int8}


@dataclass
class ArticleIndex:
    """The first five arrays have a row for each article, in the order of their items."""

    items: np.ndarray
    links: np.ndarray  # from training pages
    wikis: np.ndarray  # how many of the built languages have the article
    is_name: np.ndarray  # Paris is, and cat is not
    topics: np.ndarray  # what the pages that link to it are about, or zeros
    topic_axes: np.ndarray  # project a span's vector among the topics. The last row is added, to centre them
    title_offsets: np.ndarray
    title_bytes: np.ndarray
    aliases: Aliases
    _mapped: dict[Path, tuple[int, tuple[int, int]]] = field(default_factory=dict)  # descriptors and stamps

    @classmethod
    def load(cls, model: Path) -> Self | None:
        """Return the index in a model's folder. A model of format 1 has none."""
        if not (folder := model / FOLDER).is_dir():
            return None
        names = [*ARTICLE_COLUMNS, "topics", "topic_axes", "title_offsets", "title_bytes", *ALIAS_COLUMNS]
        files = {name: folder / f"{name}.npy" for name in names}
        large = [file for file in files.values() if file.stat().st_size >= LEAST_MAPPED]
        arrays = {name: np.asarray(np.load(file, "r" if file in large else None)) for name, file in files.items()}
        aliases = Aliases(*map(arrays.pop, ALIAS_COLUMNS))
        index = cls(**arrays, aliases=aliases)  # type: ignore[arg-type]
        for file in large:
            descriptor = os.open(file, os.O_RDONLY)
            weakref.finalize(index, os.close, descriptor)
            index._mapped[file] = descriptor, _stamp(descriptor)
        return index

    def check(self) -> None:
        """Raise a LinkdescError if a mapped file was written to. A publication replaces files, which does no harm."""
        for file, (descriptor, stamp) in self._mapped.items():
            if _stamp(descriptor) != stamp:
                raise LinkdescError(f"{file} was overwritten while the model was in use: load the model again")

    def title(self, row: int) -> str:
        """Return the title of the article in a row."""
        return self.title_bytes[self.title_offsets[row] : self.title_offsets[row + 1]].tobytes().decode()


def _stamp(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns
