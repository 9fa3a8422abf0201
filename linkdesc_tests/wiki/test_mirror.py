import gzip
import json
import os
import shutil
import subprocess
import sys

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.wiki.mirror import find_pages, find_sitelinks, wiki_id
from linkdesc_assets.wiki.snapshots import user_files
from linkdesc_tests.wiki.mirrors import serve, write_export, write_legacy


@pytest.fixture(params=["folder", "address"])
def mirror(request, tmp_path):
    with serve(tmp_path) as server:
        yield str(tmp_path) if request.param == "folder" else server.address + "/"


def test_wiki_ids():
    ids = [wiki_id(code) for code in ("en", "zh-yue", "simple", "be-tarask", "nb")]
    assert ids == ["enwiki", "zh_yuewiki", "simplewiki", "be_x_oldwiki", "nowiki"]
    ids = [
        wiki_id(code).removesuffix("wiki") for code in ("yue", "nan", "lzh", "gsw", "sgs", "vro", "rup", "be_tarask")
    ]
    assert ids == ["zh_yue", "zh_min_nan", "zh_classical", "als", "bat_smg", "fiu_vro", "roa_rup", "be_x_old"]
    with pytest.raises(LinkdescError, match="not a Wikipedia language code"):
        wiki_id("../en")


def test_the_newest_complete_export_with_its_parts_in_page_order(mirror, tmp_path):
    write_export(tmp_path, "2026-09-01", {"p1p9": b"old"})
    write_export(tmp_path, "2026-10-01", {"p100p200": b"ccc", "p1p9": b"a", "p10p99": b"bb"})
    write_export(tmp_path, "2026-11-01", {"p1p9": b"still being copied", "p10p99": b"x"})[1].unlink()
    write_export(tmp_path, "2026-12-01", {"p1p9": b"still being written"}, complete=False)
    write_legacy(tmp_path, "20261001", {"legacy.bz2": b"loses the tie"})
    snapshot = find_pages(mirror, "en", None)
    assert (snapshot.wiki, snapshot.date) == ("enwiki", "2026-10-01")
    assert [file.size for file in snapshot.files] == [1, 2, 3]
    assert find_pages(mirror, "en", "2026-09-01").files[0].name == "enwiki-2026-09-01-p1p9.xml.bz2"
    with pytest.raises(LinkdescError, match="no complete dump of enwiki's pages for 2026-12-01"):
        find_pages(mirror, "en", "2026-12-01")
    with pytest.raises(LinkdescError, match="no complete dump of frwiki's pages"):
        find_pages(mirror, "fr", None)


def test_a_newer_legacy_dump_and_the_sitelinks(mirror, tmp_path):
    write_export(tmp_path, "2026-10-01", {"p1p9": b"old"})
    write_legacy(tmp_path, "20261020", {"multistream.xml.bz2": b"pages", "multistream-index.txt.bz2": b"index"})
    write_legacy(tmp_path, "20261101", {"multistream.xml.bz2": b"pa"}, status="in-progress")
    write_legacy(tmp_path, "20261005", {"links.sql.gz": b"rows"}, wiki="wikidatawiki", job="wbitemspersitetable")
    snapshot = find_pages(mirror, "en", None)
    assert (snapshot.date, [file.name for file in snapshot.files]) == ("2026-10-20", ["multistream.xml.bz2"])
    assert find_sitelinks(mirror, None).files == find_sitelinks(mirror, "2026-10-05").files
    assert find_sitelinks(mirror, None).files[0].name == "links.sql.gz"


def test_identity_follows_content_and_not_place(mirror, tmp_path, tmp_path_factory):
    write_export(tmp_path, "2026-10-01", {"p1p9": b"one"})
    before = json.dumps(find_pages(mirror, "en", None).identity)
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("other") / "mirror")
    assert json.dumps(find_pages(str(copy), "en", None).identity) == before
    write_export(tmp_path, "2026-10-01", {"p1p9": b"two"})
    assert json.dumps(find_pages(mirror, "en", None).identity) != before


def test_own_files_are_known_by_their_bytes(tmp_path):
    def identity():
        return user_files("enwiki", [path], tmp_path / "memo").identity

    path = tmp_path / "pages.xml"
    with pytest.raises(LinkdescError, match=r"pages\.xml: no such file"):
        identity()
    path.write_text("one")
    before = identity()
    os.utime(path, (1, 1))
    assert identity() == identity() == before
    path.write_text("two")
    assert identity() != before


@pytest.mark.parametrize("name", ["../up.bz2", "/root.bz2", "a/b.bz2", "a\\b.bz2", "..", ".lock", "a\0.bz2"])
def test_a_listed_name_is_a_plain_file_name(tmp_path, name):
    (file,) = write_export(tmp_path, "2026-10-01", {"p1p9": b""})
    file.with_name("SHA256SUMS").write_text(f"{'0' * 64}  {name}\n")
    (file,) = write_legacy(tmp_path, "20261101", {"a.bz2": b""})
    status = file.with_name("dumpstatus.json")
    status.write_text(status.read_text().replace('"a.bz2"', json.dumps(name)))
    for date in "2026-10-01", "2026-11-01":
        with pytest.raises(LinkdescError, match="not a plain file name"):
            find_pages(str(tmp_path), "en", date)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(LinkdescError, match="neither a folder nor"):
        find_pages(str(tmp_path / "absent"), "en", None)
    with pytest.raises(LinkdescError, match="YYYY-MM-DD"):
        find_pages(str(tmp_path), "en", "20261001")
    write_legacy(tmp_path, "20261101", {"a.bz2": b""})[0].with_name("dumpstatus.json").write_text("<html>")
    with pytest.raises(LinkdescError, match=r"dumpstatus\.json: not a dump status file"):
        find_pages(str(tmp_path), "en", None)


def test_wikimedias_own_status_files(shared, tmp_path):
    for wiki, date in ("enwiki", "20240801"), ("wikidatawiki", "20220401"):
        status = gzip.decompress((shared / f"data/formats/{wiki}-{date}-dumpstatus.json.gz").read_bytes())
        names = [name for job in json.loads(status)["jobs"].values() for name in job.get("files", {})]
        write_legacy(tmp_path, date, dict.fromkeys(names, b""), wiki=wiki)
        (tmp_path / wiki / date / "dumpstatus.json").write_bytes(status)
    files = find_pages(str(tmp_path), "en", None).files
    assert len(files) == 67
    assert [file.name.split(".")[1] for file in files[:2]] == ["xml-p1p41242", "xml-p41243p151573"]
    assert [file.size for file in find_sitelinks(str(tmp_path), None).files] == [1480766128]


def test_importing_loads_no_heavy_library():
    code = "import sys; from linkdesc_assets.wiki import download, mirror, sitelinks; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyarrow", "requests", "lxml", "tqdm"} & set(loaded)
