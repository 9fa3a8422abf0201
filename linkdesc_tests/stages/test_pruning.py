import shutil

import pytest

from linkdesc_assets import LinkdescError, sample
from linkdesc_assets.stages import publishing
from linkdesc_assets.stages.layout import build_lock
from linkdesc_assets.stages.models import CHECKPOINT, ExperimentArtifacts, checkpoint_folder
from linkdesc_assets.stages.pruning import prune
from linkdesc_tests.wiki.mirrors import serve


def touch(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("x")
    return file


def test_only_what_is_superseded_goes(project, tmp_path):
    sample.write_mirror(mirror := tmp_path / "mirror")
    data, exports = project.folder / "data", mirror / "other/mediawiki_content_current/frwiki"
    with serve(mirror) as server:
        project.edit("[teacher]", f'mirror = "{server.address}"\n[teacher]')
        shutil.rmtree(data / "dumps" / "fr")
        project.make()
        shutil.copytree(exports / "2026-01-01", exports / "2026-02-01")
        assert project.make() == ["dumps", "articles", "evaluation_report", "published_model"]
        settings = project.settings
        resumable = checkpoint_folder(settings, "default", ExperimentArtifacts(settings, "default").student_inputs())
        kept = [touch(resumable / CHECKPOINT), touch(data / "downloads/frwiki/2026-03-01/unfinished.part")]
        folders = (f"checkpoints/default@{0:016}", f"articles/.fr@{0:012}")
        stale = [touch(data / name / CHECKPOINT).parent for name in folders]
        stale.append(data / "downloads/frwiki/2026-01-01")
        cache = set((data / "teacher_cache").rglob("*"))
        assert set(prune(settings, (), dry_run=True)) == set(stale)
        assert all(path.exists() for path in stale)
        assert len(project.run("prune").stdout.splitlines()) == 3
        assert [path.exists() for path in kept + stale] == [True, True, False, False, False]
        assert (project.make(), set((data / "teacher_cache").rglob("*"))) == ([], cache)


def test_the_rest_goes_only_by_name(project):
    data = project.folder / "data"
    project.edit("[teacher]", 'languages = ["es"]\nevaluation.tolerance = 1\n[teacher]')
    project.make()
    assert prune(project.settings, (), dry_run=False) == {}
    prune(project.settings, ["unused", "previous_model"], dry_run=False)
    assert sorted(path.name for path in (data / "articles").glob("[!.]*")) == ["en", "es"]
    assert (project.make(), (data / "teacher_cache").exists()) == ([], True)
    with pytest.raises(LinkdescError, match="no previous model"):
        publishing.rollback(project.settings)
    prune(project.settings, ["teacher_cache", "published_model"], dry_run=False)
    assert [*data.glob("published_models/[!.]*"), *data.glob("model*"), *data.glob("teacher_cache")] == []


def test_nothing_is_pruned_under_a_running_build(project):
    with build_lock(project.settings):
        assert project.run("prune").stderr == "linkdesc: a build is running: prune when it has ended\n"


def test_nothing_that_a_user_made_or_linked_is_pruned(project, tmp_path):
    data, outside = project.folder / "data", tmp_path / "elsewhere"
    shutil.copytree(data / "model", outside / "release1")
    shutil.copytree(data / "dumps" / "fr", outside / "de")
    (data / "downloads").mkdir(exist_ok=True)
    for link, target in (("model.release1", "release1"), ("dumps/de", "de"), ("downloads/dewiki", "de")):
        (data / link).symlink_to(outside / target)
    shutil.copytree(data / "trained_model" / "default", data / "trained_model" / "backup")
    shutil.copytree(data / "model", data / "model-v1")
    names = ("model/notes.txt", "teacher_cache/notes.txt", "downloads/itwiki/2020-01-01/mine.xml", "articles/it/mine")
    mine = [touch(data / name) for name in (*names, "checkpoints/mine@home/checkpoint.safetensors")]
    for folder in (outside, data / "model-v1", data / "trained_model" / "backup", data / "dumps" / "de"):
        mine += [file for file in folder.rglob("*") if file.is_file()]
    before = [file.read_bytes() for file in mine]
    prune(project.settings, ["unused", "teacher_cache", "previous_model", "published_model"], dry_run=False)
    assert [path.name for path in (data / "model").iterdir()] == ["notes.txt"]
    assert project.make() == ["published_model"]
    assert [file.read_bytes() for file in mine] == before
