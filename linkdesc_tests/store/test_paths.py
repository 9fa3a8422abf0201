"""A folder's name never changes what is read from it."""

import pyarrow as pa
import pyarrow.parquet as pq

from linkdesc_assets import sample
from linkdesc_assets.corpus.samples import Corpus
from linkdesc_assets.descriptions.mentions import write_mentions
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.text import dataset
from linkdesc_assets.store.sql import database
from linkdesc_assets.wiki.lookup import article_text
from linkdesc_tests.conftest import Project

NAMES = ["language=es", "a*", "a?", "a[x]", "a%20b", "a'\"", "{a,ax}", "a\\x", "a\\[x]*", "**", "a]", "a$1"]
SIBLINGS = ["a", "ax", "a b", "a/x", "a/[x]*", "a]x", "a[x", "a^x", "aéx", "aZx"]


def test_only_the_named_files_are_read(tmp_path):
    for name in NAMES + SIBLINGS:
        (tmp_path / name).mkdir(exist_ok=True)
        pq.write_table(pa.table({"language": [name]}), tmp_path / name / "rows.parquet")
    for name in NAMES:
        with database(tmp_path / name, 1, files=[tmp_path / name / "rows.parquet"]) as db:
            assert db.sql("FROM files").fetchall() == [(name,)]


def test_a_join_spills_under_any_folder(tmp_path):
    (folder := tmp_path / "a\\b*").mkdir()
    with database(folder, 1) as db:
        db.execute("SET memory_limit = '20MB'; CREATE TABLE large AS SELECT hash(range) FROM range(4000000)")
        assert db.sql("SELECT count(*) > 0 FROM duckdb_temporary_files()").fetchall() == [(True,)]
    assert list(tmp_path.rglob("*")) == [folder]


def tables(folder):
    sample.write_mirror(folder / "mirror")
    project = Project(folder)
    [spanish] = (file.relative_to(folder) for file in folder.rglob("eswiki-*multistream.xml.bz2"))
    (folder / spanish).rename(folder / "es [1]*?.bz2")
    project.config.write_text(
        'preset = "sample"\nmirror = "mirror"\nlanguages = ["es"]\nworkers = 1\nfiles.es = ["es [1]*?.bz2"]'
    )
    settings = project.settings
    project.make("concepts")
    rows = [file for language in settings.languages for file in dataset(settings, language, "train").build().files()]
    articles, [titles] = need(settings, "articles", "en"), need(settings, "title_map", "en").files()
    [concepts], mentions = need(settings, "concepts").files(), folder / "mentions.parquet"
    options = {"per_concept": 2, "words": 8, "names": 4, "reach": 40, "holdout": 0.1, "workers": 1}
    write_mentions(articles.files("paragraphs-*"), titles, concepts, mentions, **options)
    return [
        *(pq.read_table(file) for file in (titles, concepts, *rows)),
        sorted(map(str, pq.read_table(mentions).to_pylist())),
        Corpus(rows, concepts, folder, 1).mentions(2),
        article_text(articles.path, pq.read_table(articles.files("paragraphs-*")[0])["title"][0].as_py()),
    ]


def test_a_project_gives_the_same_tables_under_any_folder(tmp_path):
    name = "language=es/item=1/title=x/a*?[x] %20 'b\" {c} \\d"
    assert tables(tmp_path / name) == tables(tmp_path / "plain")
