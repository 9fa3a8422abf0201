import base64
import bz2
import shutil
import subprocess
import sys
import time
import traceback
from xml.etree import ElementTree

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.wiki import server as client
from linkdesc_assets.wiki.download import Fetched, bytes_to_download, downloaded_files, fetch
from linkdesc_assets.wiki.mirror import find_pages
from linkdesc_assets.wiki.snapshots import user_files
from linkdesc_tests.wiki.mirrors import dump, pack, rot, serve, write_export, write_legacy

DATE = "2026-10-01"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    with serve(tmp_path / "mirror") as server:
        yield server


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="module")
def large():
    """Two files of 300 articles, 1.2 MB each: a single bz2 stream of many blocks, and many streams."""
    return {"p1p300": pack(dump(range(300), 8000)), "p301p600": pack(dump(range(300, 600), 8000), 50_000)}


def publish(server, parts):
    write_export(server.root, DATE, parts)
    return find_pages(server.address, "en", None)


def contents(fetched):
    return [file.path.read_bytes() for file in fetched]


def articles(fetched):
    roots = [ElementTree.fromstring(bz2.decompress(content)) for content in contents(fetched)]
    titles = [title.text for root in roots for title in root.iterfind(".//{*}title")]
    return [int(title.removeprefix("Page ")) for title in titles if title.startswith("Page ")]


def test_files_on_disk_are_verified_in_place(tmp_path, data):
    (file,) = write_export(tmp_path, DATE, {"p1p9": b"pages"})
    for snapshot in find_pages(str(tmp_path), "en", None), user_files("enwiki", [file]):
        assert bytes_to_download(snapshot, data) == 0
        assert fetch(snapshot, data) == fetch(snapshot, data, max_pages=1) == [Fetched(file)]
    assert not data.exists()
    file.write_bytes(b"pagez")
    with pytest.raises(LinkdescError, match=f"{file.name}: fails its checksum"):
        fetch(find_pages(str(tmp_path), "en", None), data)


def test_a_file_is_downloaded_once(server, data, large):
    snapshot = publish(server, large)
    total = sum(map(len, large.values()))
    assert bytes_to_download(snapshot, data) == total
    fetched = fetch(snapshot, data)
    assert fetched == [Fetched(data / "enwiki" / DATE / file.name) for file in snapshot.files]
    assert contents(fetched) == list(large.values())
    assert bytes_to_download(snapshot, data) == 0
    fetched[0].path.touch()
    assert fetch(snapshot, data) == fetched
    assert server.sent == total
    assert all(headers["User-Agent"].startswith("linkdesc/") for headers in server.headers)


def test_a_file_that_changes_on_either_side_is_fetched_again(server, data):
    fetch(publish(server, {"p1p9": b"first"}), data)
    snapshot = publish(server, {"p1p9": b"other"})
    (file,) = fetch(snapshot, data)
    assert file.path.read_bytes() == b"other"
    file.path.write_bytes(b"damaged and longer")
    assert contents(fetch(snapshot, data)) == [b"other"]


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut", "cut"], [0, 512, 768]),
        (["stall"], [0, 512]),
        ([503, 500], [0, 0, 0]),
        (["cut", "no ranges"], [0, 512]),
        (["corrupt"], [0, 0]),
        (["cut"] * 9, [1024 - (1024 >> cuts) for cuts in range(10)]),  # more breaks than attempts
    ],
)
def test_a_download_survives_faults(server, data, monkeypatch, faults, starts):
    content = bytes(range(256)) * 4
    write_legacy(server.root, "20261001", {"pages.xml.bz2": content})
    snapshot = find_pages(server.address, "en", None)
    monkeypatch.setattr(client, "TIMEOUT", 0.5 if "stall" in faults else 10)
    server.faults = list(faults)
    assert contents(fetch(snapshot, data)) == [content]
    assert server.starts == starts


def test_retry_after_is_honoured(server, data):
    snapshot = publish(server, {"p1p9": b"pages"})
    server.faults, start = [429], time.monotonic()
    assert contents(fetch(snapshot, data)) == [b"pages"]
    assert time.monotonic() - start >= 1


def test_the_next_run_resumes_one_that_gave_up(server, data):
    snapshot = publish(server, {"p1p9": b"0123456789"})
    server.faults = ["cut"] + [503] * client.ATTEMPTS
    with pytest.raises(LinkdescError, match=r"p1p9\.xml\.bz2: the mirror answers 503 .*tried 7 times"):
        fetch(snapshot, data)
    assert not list(data.rglob("*.bz2"))
    assert bytes_to_download(snapshot, data) == 5
    assert contents(fetch(snapshot, data)) == [b"0123456789"]
    assert server.sent == 10


def test_a_refusal_is_not_retried(server, data):
    snapshot = publish(server, {"p1p9": b"pages"})
    server.faults = [404]
    with pytest.raises(LinkdescError, match="answers 404 Not Found"):
        fetch(snapshot, data)
    assert server.starts == [0]


@pytest.mark.parametrize(("max_pages", "check"), [(None, "its checksum"), (100, "its bz2 CRCs")])
def test_a_corrupt_part_is_never_kept(server, data, large, max_pages, check):
    snapshot = publish(server, {"p1p300": large["p1p300"]})
    (file,) = server.root.rglob("*.bz2")
    file.write_bytes(large["p1p300"][:200_000] + b"wrong" + large["p1p300"][200_005:])
    with pytest.raises(LinkdescError, match=f"{file.name}: fails {check}"):
        fetch(snapshot, data, max_pages)
    assert not list(data.rglob("enwiki-*"))


def test_max_pages_fetches_only_what_it_needs_and_can_be_raised(server, data, large):
    snapshot, size = publish(server, large), len(large["p1p300"])
    few = fetch(snapshot, data, max_pages=10)
    assert ([file.partial for file in few], articles(few)) == ([True], list(range(10)))
    assert server.sent < size / 4

    more = fetch(snapshot, data, max_pages=320)
    assert ([file.partial for file in more], articles(more)) == ([False, True], list(range(320)))
    assert server.sent < 1.5 * size

    sent = server.sent
    assert (fetch(snapshot, data, max_pages=320), fetch(snapshot, data, max_pages=10)) == (more, few)
    assert articles(fetch(snapshot, data, max_pages=150)) == list(range(150))
    assert server.sent == sent

    everything = fetch(snapshot, data, max_pages=601)
    assert everything == fetch(snapshot, data)
    assert contents(everything) == list(large.values())
    assert server.sent < 2.5 * size


def test_max_pages_survives_faults(server, data, large):
    snapshot = publish(server, large)
    server.faults = ["cut", "corrupt", 503, "no ranges"]
    assert articles(fetch(snapshot, data, max_pages=100)) == list(range(100))
    assert not server.faults


def test_processes_share_three_connections(server, data):
    write_export(server.root, DATE, {f"p{page}p{page}": b"pages" for page in range(6)})
    write_legacy(server.root, "20261001", {f"{n}.bz2": b"pages" for n in range(6)}, wiki="frwiki")
    server.delay = 0.1
    code = """
import pathlib, sys
from linkdesc_assets.wiki import download, mirror
assert len(download.fetch(mirror.find_pages(*sys.argv[1:3], None), pathlib.Path(sys.argv[3]))) == 6
"""
    runs = [subprocess.Popen([sys.executable, "-c", code, server.address, name, data]) for name in ("en", "fr", "en")]
    assert [run.wait(60) for run in runs] == [0, 0, 0]
    assert server.most_open == 3
    assert len(server.starts) == 12


def test_credentials_are_sent_and_never_shown(server, data):
    write_export(server.root, DATE, {"p1p9": b"pages"})
    server.authorization = "Basic " + base64.b64encode(b"someone:se/cret").decode()
    address = server.address.replace("//", "//someone:se%2Fcret@")
    snapshot = find_pages(address, "en", None)
    assert contents(fetch(snapshot, data)) == [b"pages"]
    shown = [repr(snapshot), *(path.read_text() for path in data.rglob("*") if path.is_file())]
    mistakes = address, address.replace("%2F", "x"), address.replace("%2F", "/"), address.replace("http", "ftp")
    for mistake in mistakes:
        with pytest.raises(LinkdescError) as failure:
            find_pages(mistake, "fr", None)
        shown += traceback.format_exception(failure.value)
    assert not [text for text in shown if "cret" in text or "someone" in text]


def test_only_what_linkdesc_wrote_counts_as_downloaded(server, data, large, tmp_path):
    fetch(publish(server, large), data, max_pages=310)
    folder = data / "enwiki" / DATE
    written = set(folder.iterdir())
    for name in "notes.txt", "mine.xml.bz2", "mine.0123abcd.part", "mine.0123abcd.json":
        (folder / name).write_text('{"mine": 1}')
    elsewhere = shutil.copytree(folder, tmp_path / "elsewhere", copy_function=shutil.copy)
    (data / "enwiki" / "2026-01-01").symlink_to(elsewhere)
    assert set(downloaded_files(data / "enwiki")) == set(downloaded_files(folder)) == written
    assert downloaded_files(data / "enwiki" / "2026-01-01") == downloaded_files(data / "frwiki") == []
    whole = folder / f"enwiki-{DATE}-p1p300.xml.bz2"
    assert elsewhere / whole.name in downloaded_files(elsewhere)
    whole.write_bytes(bytes(whole.stat().st_size))
    assert set(downloaded_files(folder)) == written - {whole}
    whole.unlink()
    whole.symlink_to(elsewhere / whole.name)
    assert set(downloaded_files(folder)) == written - {whole}


@pytest.mark.parametrize("max_pages", [None, 100])
def test_a_download_that_rots_on_disk_is_made_whole(server, data, large, max_pages):
    snapshot = publish(server, {"p1p300": large["p1p300"]})
    good = contents(fetch(snapshot, data, max_pages))
    for file in data.rglob("enwiki-*"):
        if file.suffix != ".json":
            rot(file)
    assert contents(fetch(snapshot, data, max_pages)) == good


def test_a_file_that_a_user_supplies_is_used_and_stays_theirs(server, data):
    snapshot = publish(server, {"p1p9": b"pages"})
    (file := data / "enwiki" / DATE / snapshot.files[0].name).parent.mkdir(parents=True)
    file.write_bytes(b"other")
    with pytest.raises(LinkdescError, match="did not download it"):
        fetch(snapshot, data)
    assert file.read_bytes() == b"other"
    file.write_bytes(b"pages")
    assert (fetch(snapshot, data), server.sent) == ([Fetched(file)], 0)
    assert file not in downloaded_files(data)
    file.unlink()
    assert contents(fetch(snapshot, data)) == [b"pages"]
    assert file in downloaded_files(data)


@pytest.mark.parametrize(("contact", "advice"), [("", "set `contact`"), ("me@example.org", "`contact`, 'me@")])
def test_a_403_names_the_contact_setting(server, data, contact, advice):
    write_export(server.root, DATE, {"p1p9": b"pages"})
    server.faults = [403]
    with pytest.raises(LinkdescError, match=f"answers 403 .*{advice}"):
        fetch(find_pages(server.address, "en", None, contact), data)
