import json
import shutil

import pytest

from linkdesc_assets import LinkdescError, sample
from linkdesc_assets.stages import sources, text
from linkdesc_assets.stages.layout import need
from linkdesc_assets.wiki.download import fetch
from linkdesc_assets.wiki.mirror import find_pages
from linkdesc_tests.conftest import Project
from linkdesc_tests.wiki.mirrors import dump, pack, rot, serve, write_export, write_legacy

PAGES = "enwiki-20260101-pages-articles-multistream.xml.bz2"


@pytest.fixture
def server(tmp_path):
    """A mirror with the sample's sitelinks, and only a legacy dump of English."""
    sample.write_mirror(tmp_path / "mirror")
    shutil.rmtree(tmp_path / "mirror/other")
    write_legacy(tmp_path / "mirror", "20260101", {PAGES: pack(dump(range(9)))})
    with serve(tmp_path / "mirror") as server:
        yield server


def start(folder, mirror, *lines):
    folder.mkdir(exist_ok=True)
    project = Project(folder)
    project.config.write_text("\n".join([f'mirror = "{mirror}"', "languages = []", "workers = 1", *lines]))
    return project


def export(server):
    write_export(server.root, "2026-01-01", {"p1p9": pack(dump(range(8)))})


def test_a_mirror_that_loses_its_newest_snapshot_does_not_move_the_build_back(empty):
    sample.write_mirror(empty.folder / "mirror")
    empty.config.write_text('mirror = "mirror"')
    old = empty.folder / "mirror/other/mediawiki_content_current/frwiki/2026-01-01"
    new = shutil.copytree(old, old.with_name("2026-02-01"))
    assert sources.dumps(empty.settings, "fr").build().info["snapshot"] == "2026-02-01"
    shutil.rmtree(new)
    with pytest.raises(LinkdescError, match="2026-01-01, is older than 2026-02-01"):
        sources.dumps(empty.settings, "fr")
    empty.add("snapshot = 2026-01-01")
    assert sources.dumps(empty.settings, "fr").build().info["snapshot"] == "2026-01-01"


@pytest.mark.parametrize("line", ["", "snapshot = 2026-01-01", "max_pages = 3"])
def test_a_date_is_downloaded_and_built_once_as_its_forms_come_and_go(server, tmp_path, line):
    project = start(tmp_path / "project", server.address, line)
    write_legacy(
        server.root, "20260101", {"enwiki-20260101-pages-articles.xml.bz2": pack(dump(range(7)))}, job="articlesdump"
    )
    assert project.make("articles") == ["dumps", "sitelinks", "articles"]
    sent = server.sent
    for change in (
        lambda: export(server),
        lambda: write_legacy(server.root, "20260101", {PAGES: pack(dump(range(9)))}),
        lambda: shutil.rmtree(server.root / "enwiki"),
    ):
        change()
        assert (project.make("articles"), server.sent) == ([], sent)
    assert sources.download_size(project.settings, ["en"]) == 0
    write_export(server.root, "2026-02-01", {"p1p9": pack(dump(range(5)))})
    assert project.make("articles") == ([] if "snapshot" in line else ["dumps", "articles"])


def test_a_download_goes_on_in_the_form_in_which_it_began(server, tmp_path):
    project = start(tmp_path / "project", server.address, 'contact = "me@example.org"')
    server.faults = ["cut", 404]
    with pytest.raises(LinkdescError, match="404"):
        project.make("dumps")
    export(server)
    project.make("dumps")
    assert server.sent == (server.root / "enwiki/20260101" / PAGES).stat().st_size
    project.make("articles")
    assert {headers["User-Agent"].rpartition(" ")[0] for headers in server.headers} == {"linkdesc/0.1 (me@example.org)"}


@pytest.mark.parametrize("line", ["", "max_pages = 3"])
def test_a_copy_with_absolute_paths_and_receipts_without_digests_needs_no_download(server, tmp_path, line):
    project = start(tmp_path / "project", server.address, line)
    manifest = sources.dumps(project.settings, "en").build().path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"downloads/', f'"{project.folder}/data/downloads/'))
    for receipt in (project.folder / "data/downloads").rglob("*.json"):
        entries = json.loads(receipt.read_text())
        receipt.write_text(json.dumps({key: entries[key] for key in entries.keys() - {"digests", "supplied"}}))
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy", symlinks=True, copy_function=shutil.copy))
    shutil.rmtree(project.folder)
    export(server)
    sent = server.sent
    assert not sources.dumps(copy.settings, "en").build().computed
    shutil.rmtree(server.root)
    assert (text.articles(copy.settings, "en").build().info["articles"], server.sent) == (3 if line else 9, sent)


@pytest.mark.parametrize("source", ["address", "folder", "sample", "files"])
def test_a_copy_reads_its_own_files_and_builds_nothing_again(server, tmp_path, source):
    mirror = {"address": server.address, "sample": "sample"}.get(source, "mirror")
    project = start(tmp_path / "project", mirror)
    shutil.copytree(server.root, project.folder / "mirror")
    if source == "files":
        [sitelinks] = (file.relative_to(tmp_path) for file in server.root.rglob("*.sql.gz"))
        project.add(f'[files]\nen = "mirror/enwiki/20260101/{PAGES}"\nsitelinks = "{sitelinks}"')
    project.make("articles")
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy", symlinks=True, copy_function=shutil.copy))
    sent, digest = server.sent, need(project.settings, "articles", "en").digest
    for file in project.folder.rglob("*.bz2"):
        rot(file)
    assert copy.make("articles") == []
    shutil.rmtree(copy.folder / "data/articles")
    assert copy.make("articles") == ["articles"]
    assert (need(copy.settings, "articles", "en").digest, server.sent) == (digest, sent)


def test_a_download_that_is_damaged_before_it_is_parsed_is_fetched_again(server, tmp_path):
    project = start(tmp_path / "project", server.address)
    project.make("dumps")
    export(server)
    rot(project.folder / "data/downloads/enwiki/2026-01-01" / PAGES)
    project.make("articles")
    assert need(project.settings, "articles", "en").info["articles"] == 9


@pytest.mark.parametrize("pages", [3, 100])
def test_a_partial_download_is_cut_where_a_folder_is(server, tmp_path, pages):
    projects = [
        start(tmp_path / str(n), mirror, f"max_pages = {pages}")
        for n, mirror in enumerate([server.address, server.root])
    ]
    for project in projects:
        project.make("articles")
    remote, local = (need(project.settings, "articles", "en").info.get("cut") for project in projects)
    assert remote == local
    assert (remote and remote["file"]) == (PAGES if pages == 3 else None)


def test_a_second_form_of_the_built_date_is_spare(server, tmp_path):
    project = start(tmp_path / "project", server.address)
    project.make("dumps")
    folder = project.folder / "data/downloads"
    in_use = set(folder.rglob("*"))
    export(server)
    fetch(find_pages(server.address, "en", None), folder)
    assert set(sources.spare_downloads(project.settings, "en")) == set(folder.rglob("*")) - in_use != set()
