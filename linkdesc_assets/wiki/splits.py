"""Which split a page falls in."""

import duckdb

SPLITS = ("train", "valid", "test")


def define_split(db: duckdb.DuckDBPyConnection, holdout: float) -> None:
    """Add the SQL function `split_of(item, title)`.

    It hashes the page's item, so translations share a split; a page with no item goes by its title.
    """
    db.execute("CREATE MACRO position_of(item, title) AS stable_hash(coalesce('Q' || item, title)) / pow(2, 64)")
    db.execute(f"""
        CREATE MACRO split_of(item, title) AS CASE
            WHEN position_of(item, title) < {holdout:.9f} THEN 'test'
            WHEN position_of(item, title) >= 1 - {holdout:.9f} THEN 'valid'
            ELSE 'train' END
    """)
