"""The sitelinks table: which Wikidata item each page of each Wikipedia belongs to."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkdesc_assets.errors import LinkdescError

if TYPE_CHECKING:
    import pyarrow as pa

VERSION = 1

# Sites whose ids end in "wiki", as those of the Wikipedias do, but that are other projects.
_OTHER_PROJECTS = re.compile(
    "(abstract|commons|foundation|incubator|mediawiki|meta|outreach|sources|species|test.*|wiki.+)wiki"
)


def write_sitelinks(files: Sequence[Path], out: Path, *, workers: int) -> dict[str, Any]:
    """Write `out/sitelinks.parquet` for all Wikipedias, and return the number of rows kept and dropped."""
    import pyarrow.parquet as pq

    from linkdesc_assets.runtime.progress import progress
    from linkdesc_assets.store.schemas import SITELINKS

    rows = 0
    dropped = Counter[str]()
    out.mkdir(parents=True, exist_ok=True)
    with (
        pq.ParquetWriter(
            out / "sitelinks.parquet", SITELINKS, use_dictionary=["site"], write_statistics=False
        ) as writer,
        progress(desc="sitelinks", unit=" rows", unit_scale=True) as bar,
    ):
        for path in files:
            for table in _read(path, dropped, workers):
                kept = _wikipedias(table)
                writer.write_table(kept)
                rows += len(kept)
                dropped["other_project"] += len(table) - len(kept)
                bar.update(len(table))
    if not rows:
        raise LinkdescError(f"{', '.join(map(str, files))}: no sitelinks to any Wikipedia")
    return {"rows": rows, "dropped": dict(+dropped)}


def _read(path: Path, dropped: Counter[str], workers: int) -> Iterator[pa.Table]:
    """Yield a file's sitelinks to all projects. Its first bytes say what kind of dump it is."""
    from linkdesc_assets.runtime.compression import DAMAGE, open_dump
    from linkdesc_assets.wiki import entities, sql

    rows = 0
    try:
        with open_dump(path) as stream:
            head = stream.read(64).lstrip()
        with open_dump(path, workers) as stream:
            if head.startswith((b"--", b"/*", b"DROP ", b"CREATE ", b"INSERT ")):
                tables = sql.read_sql(stream, dropped, workers)
            elif head.startswith((b"[", b"{")):
                tables = entities.read_json(stream)
            elif head.startswith((b"<", codecs.BOM_UTF8 + b"<", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                tables = entities.read_xml(stream)
            else:
                raise ValueError("neither a wb_items_per_site SQL dump nor a Wikidata JSON or XML dump")
            for table in tables:
                rows += len(table)
                yield table
    except ValueError as error:
        raise LinkdescError(f"{path}: {' '.join(str(error).split())}") from error
    except DAMAGE as error:
        cause = " ".join(str(error).split())
        raise LinkdescError(f"{path}: unreadable, truncated or corrupt after row {rows:,}: {cause}") from error


def _wikipedias(table: pa.Table) -> pa.Table:
    """Return the rows whose site is a Wikipedia."""
    import pyarrow as pa

    sites = table["site"].combine_chunks().dictionary_encode()
    wanted = [site.endswith("wiki") and not _OTHER_PROJECTS.fullmatch(site) for site in sites.dictionary.to_pylist()]
    return table if all(wanted) else table.filter(pa.array(wanted, pa.bool_()).take(sites.indices))
