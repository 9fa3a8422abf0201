"""The stages that work on Wikipedia's text: articles, title maps, concepts and datasets."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from linkdesc_assets.corpus import concepts as concept_table
from linkdesc_assets.corpus import rows
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import digests, need, need_all, path_of
from linkdesc_assets.stages.sources import dump_files
from linkdesc_assets.store.artifacts import Recipe
from linkdesc_assets.text.languages import wiki_code
from linkdesc_assets.wiki import articles as article_tables
from linkdesc_assets.wiki import title_map as title_table
from linkdesc_assets.wiki.mirror import wiki_id

PARAGRAPHS = "paragraphs-*.parquet"
TITLES = "titles.parquet"
CONCEPTS = "concepts.parquet"


def articles(settings: Settings, language: str) -> Recipe:
    """Return the recipe of a language's paragraphs, links and redirects."""
    dumps = need(settings, "dumps", language)

    def write(out: Path) -> dict[str, Any]:
        fetched = dump_files(settings, language, dumps)
        files = [file.path for file in fetched]
        pages = settings.max_pages or None
        code = wiki_code(language)
        counts = article_tables.write_articles(files, out, language=code, max_pages=pages, workers=settings.workers)
        if not counts["paragraphs"]:
            raise LinkdescError(f"{files[0]} holds no article")
        if fetched[-1].partial:  # the file ends where the reading does, so the reader sees no cut
            counts["cut"] = {"file": fetched[-1].name, "after": _last_title(out)}
        return counts | {"snapshot": dumps.info["snapshot"]}

    inputs = [article_tables.VERSION, dumps.digest, dumps.info["snapshot"], settings.max_pages]
    return Recipe(path_of(settings, "articles", language), inputs, write)


def _last_title(articles: Path) -> str:
    shards = (pq.read_table(file, columns=["title"]) for file in sorted(articles.glob(PARAGRAPHS), reverse=True))
    return next(filter(len, shards))["title"][-1].as_py()


def title_map(settings: Settings, language: str) -> Recipe:
    """Return the recipe of a language's map from titles to Wikidata items."""
    pages = need(settings, "articles", language)
    sitelinks = need(settings, "sitelinks")
    write = partial(
        title_table.write_title_map,
        pages.files("pages-*.parquet"),
        pages.files(PARAGRAPHS),
        sitelinks.files(),
        site=wiki_id(language),
        workers=settings.workers,
    )
    return Recipe(
        path_of(settings, "title_map", language), [title_table.VERSION, pages.digest, sitelinks.digest], write
    )


def concepts(settings: Settings) -> Recipe:
    """Return the recipe of the table of concepts."""
    pages = need_all(settings, "articles")
    titles = need_all(settings, "title_map")
    options: dict[str, Any] = settings.concepts.model_dump() | {"holdout": settings.datasets.holdout}
    write = partial(
        concept_table.write_concepts,
        {language: artifact.files(PARAGRAPHS) for language, artifact in pages.items()},
        {language: artifact.path / TITLES for language, artifact in titles.items()},
        workers=settings.workers,
        **options,
    )
    return Recipe(
        path_of(settings, "concepts"), [concept_table.VERSION, digests(pages), digests(titles), options], write
    )


def dataset(settings: Settings, language: str, split: str) -> Recipe:
    """Return the recipe of a language's rows in a split."""
    pages = need(settings, "articles", language)
    titles = need(settings, "title_map", language)
    known = need(settings, "concepts")
    write = partial(
        rows.write_rows,
        pages.files(PARAGRAPHS),
        titles.path / TITLES,
        known.path / CONCEPTS,
        language=language,
        split=split,
        settings=settings.datasets,
        workers=settings.workers,
    )
    inputs = [rows.VERSION, pages.digest, titles.digest, known.digest, settings.datasets.model_dump()]
    return Recipe(path_of(settings, f"{split}_dataset", language), inputs, write)
