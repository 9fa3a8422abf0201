"""The record of publications, with models of one small file."""

import shutil
from dataclasses import replace

import pytest

from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages.pruning import prune
from linkdesc_assets.store import folders
from linkdesc_assets.store.artifacts import Artifact, find
from linkdesc_assets.store.publications import Publications


def publish(record, model, rejected=()):
    def write(out):
        (out / "weights").write_text(model)
        return {"model": model, "rejected": list(rejected)}

    return record.publish(record.current(), model, write)


def shown(record):
    return [found and found.info["model"] for found in map(find, (record.path, record.previous_path))]


def fail(*arguments):
    raise OSError("No space left on device")


@pytest.fixture
def record(tmp_path):
    record = Publications(tmp_path / "data" / "model")
    for model in "AB":
        publish(record, model)
    return record


@pytest.fixture
def settings(tmp_path):
    return parse_settings({"preset": "sample"}, tmp_path)


def test_a_rollback_that_fails_changes_nothing(record, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Artifact, "put_copy", fail)
        publish(record, "A", rejected="B")
    assert (record.current().info["model"], record.current().info["rejected"], shown(record)) == ("B", [], ["B", "A"])


def test_a_rollback_that_is_killed_is_finished_and_not_undone(record, settings, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Artifact, "put_copy", fail)
        patch.setattr(Publications, "_forget", fail)
        publish(record, "A", rejected="B")
    prune(settings, ["previous_model"], dry_run=False)
    assert shown(record)[0] == "B"
    assert (record.finish_rollback().info["rejected"], shown(record)[0], record.finish_rollback()) == (["B"], "A", None)


def test_another_projects_model_is_neither_published_nor_deleted(record, tmp_path):
    other = replace(record, path=tmp_path / "other" / "model")
    publish(other, "X")
    shutil.copytree(record.previous_path, other.previous_path)
    other.restore()
    assert (other.current().info["model"], other.previous()) == ("X", None)
    publish(other, "Y")
    assert (shown(other), [file.read_text() for file in tmp_path.glob("other/*set-aside*/weights")]) == (
        ["Y", "X"],
        ["A"],
    )


def test_a_users_folders_outlast_a_kill_a_prune_and_a_read_only_model(record, settings, monkeypatch):
    (record.path / ".git" / "refs").mkdir(parents=True)
    (record.path / "notes.txt").write_text("mine")
    record.path.chmod(0o555)
    with monkeypatch.context() as patch:
        patch.setattr(folders, "tidy", lambda path: None)
        publish(record, "C")
    prune(settings, (), dry_run=False)
    record.restore()
    assert ((record.path / "notes.txt").read_text(), (record.path / ".git" / "refs").is_dir()) == ("mine", True)
    assert (shown(record), folders.leftovers(record.path)) == (["C", "B"], [])


def test_a_stray_file_in_the_archive_holds_up_nothing(record, settings):
    (record.archive / "1" / ".DS_Store").touch()
    publish(record, "C")
    prune(settings, ["published_model"], dry_run=False)
    publish(record, "D")
    assert shown(record) == ["D", None]
