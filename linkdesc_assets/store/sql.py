"""DuckDB over Parquet files, for the joins and counts that outgrow memory."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

MEMORY_MB_A_THREAD = 500  # past this, DuckDB spills to disk


def scan(files: Sequence[Path]) -> str:
    """Return the SQL that reads exactly these Parquet files: no path is taken for a pattern or a partition."""
    paths = (str(file).replace("'", "''") for file in files)
    listed = ", ".join(f"{{filename: '{path}'}}" for path in paths)  # a bare string would be a pattern
    return f"read_parquet([{listed}], hive_partitioning = false)"


@contextmanager
def database(scratch: Path, threads: int, **views: Sequence[Path] | pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with one view for each table or list of Parquet files, which spills under `scratch`."""
    with tempfile.TemporaryDirectory(dir=scratch) as spill, tempfile.TemporaryDirectory() as plain:
        # DuckDB takes a backslash in its spill folder's path for a slash, so it gets there by a link.
        (link := Path(plain, "spill")).symlink_to(Path(spill).absolute())
        config: dict = {
            "threads": threads,
            "memory_limit": f"{MEMORY_MB_A_THREAD * max(threads, 2)}MB",
            "temp_directory": str(link),
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            # It would rewrite a filter on row_number() to heaps, which cannot spill.
            connection.execute("SET disabled_optimizers = 'top_n_window_elimination'")
            # md5, unlike DuckDB's own hash, is the same in every release.
            connection.execute("CREATE MACRO stable_hash(text) AS md5_number_lower(text)")
            for name, source in views.items():
                if isinstance(source, pa.Table):
                    connection.register(name, source)
                else:
                    connection.execute(f"CREATE TEMP VIEW {name} AS FROM {scan(source)}")
            yield connection
