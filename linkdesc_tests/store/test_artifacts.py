import json

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.artifacts import Recipe, find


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
    assert versions(path) == 1


def test_a_failed_build_leaves_the_last_good_one(path):
    def fail(out):
        (out / "a.txt").write_text("half")
        assert (path / "a.txt").read_text() == "one"
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        build(path, 2, fail)
    assert (find(path).info, versions(path)) == ({"text": "one"}, 1)


def test_a_cut_file_is_no_cache_hit(path):
    (path / "a.txt").write_text("o")
    assert find(path) is None
    assert build(path, 1, writer("one")).computed


def test_the_previous_version_can_be_kept(path):
    for number, text in ((2, "two"), (3, "three")):
        build(path, number, writer(text), keep={"previous": find(path)})
    assert (find(path.with_name("x.previous")).info, versions(path)) == ({"text": "two"}, 2)


def test_a_newer_format_and_a_users_own_folder_are_not_overwritten(path):
    manifest = path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(LinkdescError, match="newer linkdesc"):
        build(path, 2, writer("two"))
    path.with_name("mine").mkdir()
    with pytest.raises(LinkdescError, match="not written by linkdesc"):
        build(path.with_name("mine"), 1, writer("one"))
