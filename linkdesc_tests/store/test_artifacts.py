import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.artifacts import Recipe, find, load_whole


def build(*arguments, **options):
    return Recipe(*arguments, **options).build()


def writer(text):
    def write(out):
        (out / "a.txt").write_text(text)
        return {"text": text}

    return write


def versions(path):
    return len(list(path.parent.glob(f".{path.name}@*")))


@pytest.fixture
def path(tmp_path):
    assert build(tmp_path / "x", 1, writer("one")).computed
    return tmp_path / "x"


def test_the_same_inputs_are_not_built_again(path):
    again = build(path, 1, writer("two"))
    assert (again.computed, again.info, (path / "a.txt").read_text()) == (False, {"text": "one"}, "one")


def test_the_digest_follows_the_content_and_not_the_inputs(path):
    first = find(path).digest
    assert build(path, 2, writer("one")).digest == first
    assert build(path, 3, writer("two")).digest != first
    assert versions(path) == 0


def test_a_failed_build_leaves_the_last_good_one(path):
    def fail(out):
        (out / "a.txt").write_text("half")
        assert (path / "a.txt").read_text() == "one"
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        build(path, 2, fail)
    assert (find(path).info, versions(path)) == ({"text": "one"}, 0)


def test_a_cut_file_is_no_cache_hit(path):
    (path / "a.txt").write_text("o")
    assert find(path) is None
    assert build(path, 1, writer("one")).computed


def test_a_file_with_other_bytes_of_the_same_size_is_no_cache_hit_and_is_set_aside(path):
    (path / "a.txt").write_text("own")
    assert (find(path), build(path, 1, writer("one")).computed) == (None, True)
    assert [file.read_text() for file in path.parent.glob("x.set-aside-*/*")] == ["own"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_users_files_stay_in_the_folder_when_it_is_replaced(path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr("ctypes.CDLL", lambda name: None)
    (path / "notes").mkdir()
    (path / "notes" / "mine.txt").write_text("mine")
    build(path, 2, writer("two"))
    assert ((path / "a.txt").read_text(), (path / "notes" / "mine.txt").read_text()) == ("two", "mine")
    assert (versions(path), path.is_symlink(), list(path.parent.glob("x.*"))) == (0, False, [])


def test_a_link_that_a_user_put_in_its_place_is_set_aside_with_its_target_whole(path, tmp_path):
    path.symlink_to(path.rename(tmp_path / "elsewhere"))
    assert not build(path, 1, writer("two")).computed
    build(path, 2, writer("two"))
    [aside] = tmp_path.glob("x.set-aside-*")
    assert (aside.readlink().name, find(aside).info, find(path).info) == ("elsewhere", {"text": "one"}, {"text": "two"})


def test_a_lost_manifest_is_built_again(path):
    (path / "manifest.json").unlink()
    assert (build(path, 1, writer("one")).computed, find(path).info) == (True, {"text": "one"})


def test_a_reader_always_gets_one_whole_version(path):
    def write(out, number):
        for name in ("a.txt", "b.txt"):
            (out / name).write_text(str(number))
        return {}

    def load(folder):
        first = (folder / "a.txt").read_text()
        if first == "1":
            build(path, 2, partial(write, number=2))
        return first, (folder / "b.txt").read_text()

    build(path, 0, partial(write, number=1))
    assert load_whole(path, "thing", "a.txt", load) == ("2", "2")
    with ThreadPoolExecutor(1) as pool:
        writing, seen = pool.submit(lambda: [build(path, n, partial(write, number=n)) for n in range(3, 40)]), set()
        while not writing.done():
            seen.add((path / "a.txt").read_text())  # it is never absent
    assert seen <= set(map(str, range(2, 40)))


def test_a_newer_format_and_a_users_own_folder_are_not_overwritten(path):
    manifest = path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(LinkdescError, match="newer linkdesc"):
        build(path, 2, writer("two"))
    path.with_name("mine").mkdir()
    path.with_name("mine").joinpath("a.txt").write_text("mine")
    with pytest.raises(LinkdescError, match="not written by linkdesc"):
        build(path.with_name("mine"), 1, writer("one"))
