"""Random sequences of what users do to a project, beside a plain account of what must then be published."""

import random
import re
import shutil
import subprocess

import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_assets.stages import publishing
from linkdesc_assets.stages.pruning import prune
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.text.spans import to_mention
from linkdesc_tests.conftest import Project

STEPS = 40
COPIERS = (["cp", "-r"], ["cp", "-rL"], ["cp", "-a"])


class History:
    def __init__(self, project, seed):
        self.project, self.random, self.count = project, random.Random(seed), 0
        self.current, self.previous, self.rejected, self.added = 0, None, set(), []
        self.recipe, self.mine, self.outside = 0, {}, project.folder.parent
        project.add("drop_common = 0\n[evaluation]\ntolerance = 1\nrows = 20")
        project.edit("drop_common", "calibration_rows = 60\ndrop_common")
        prune(project.settings, ["published_model"], dry_run=False)
        project.make()
        self.models = {0: self.shown("model")}

    @property
    def data(self):
        return self.project.folder / "data"

    def shown(self, name):
        found = find(self.data / name)
        return found and found.info["model"]

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def keep(self, folder):
        """Paths in the project are kept relative to it, so that they follow it when it moves."""
        for file in filter(lambda file: file.is_file(), folder.rglob("*")):
            inside = file.is_relative_to(self.project.folder)
            self.mine[file.relative_to(self.project.folder) if inside else file] = file.read_bytes()

    def build(self):
        self.project.make()
        self.models.setdefault(self.recipe, find(self.data / "trained_model" / "default").digest)
        if self.recipe not in {self.current, *self.rejected}:
            self.current, self.previous = self.recipe, self.current
        self.check_shown()

    def check_shown(self):
        assert self.shown("model") == self.models[self.current]
        assert self.shown("model.previous") == self.models.get(self.previous)
        assert find(self.data / "model").info["added_concepts"] == self.added

    def retrain(self):
        self.recipe = self.random.choice([recipe for recipe in range(3) if recipe != self.recipe])
        text = re.sub(r"drop_common = \d", f"drop_common = {self.recipe}", self.project.config.read_text())
        self.project.config.write_text(text)
        self.build()

    def rollback(self):
        if self.previous is None:
            with pytest.raises(LinkdescError, match="no previous model"):
                publishing.rollback(self.project.settings)
            return
        publishing.rollback(self.project.settings)
        self.rejected = (self.rejected | {self.current}) - {self.previous}
        self.current, self.previous = self.previous, self.current
        self.check_shown()

    def add_concept(self):
        self.added.append(self.name())
        publishing.add_concept(self.project.settings, self.added[-1], [to_mention("The [[Zqxwvk]] is a bird.")])
        self.check_shown()

    def prune(self):
        names = self.random.sample(["unused", "teacher_cache", "previous_model"], self.random.randint(0, 2))
        prune(self.project.settings, names, dry_run=False)
        self.previous = None if "previous_model" in names else self.previous

    def handle_model(self):
        model = self.data / self.random.choice(["model", "model", "model.previous"])
        target = self.random.choice([self.data, self.outside]) / f"model.{self.name()}"
        action = self.random.choice(["move", "copy", "link", "delete", "damage", "annotate"])
        if not find(model):
            return
        if action == "delete":
            shutil.rmtree(model)
        elif action == "damage":
            (model / "heads.safetensors").write_bytes(bytes((model / "heads.safetensors").stat().st_size))
        elif action == "annotate":
            (model / f"{self.name()}.txt").write_text("mine")
            self.mine[(model / f"v{self.count}.txt").relative_to(self.project.folder)] = b"mine"
        else:
            subprocess.run([*(["mv"] if action == "move" else self.random.choice(COPIERS)), model, target], check=True)
            self.keep(target)
            if action == "link":
                (self.data / f"model.{self.name()}").symlink_to(target.name if target.parent == self.data else target)
        if not model.exists():
            inside = model.relative_to(self.project.folder)
            self.mine = {path: content for path, content in self.mine.items() if not path.is_relative_to(inside)}

    def handle_project(self):
        old, new = self.project.folder, self.outside / self.name()
        action = self.random.choice(["move", "copy", "archive"])
        if action == "archive":
            shutil.unpack_archive(shutil.make_archive(new, "tar", old), new, filter="fully_trusted")
        else:
            subprocess.run([*(["mv"] if action == "move" else self.random.choice(COPIERS)), old, new], check=True)
        self.project = Project(new)
        if old.exists() and self.random.random() < 0.5:
            shutil.rmtree(old)
        self.keep(old)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_no_sequence_loses_the_model_republishes_a_rejected_one_or_touches_a_users_file(project, seed):
    history = History(project, seed)
    weights = {
        "build": 2,
        "retrain": 2,
        "rollback": 3,
        "add_concept": 1,
        "prune": 3,
        "handle_model": 6,
        "handle_project": 2,
    }
    for action in history.random.choices(list(weights), list(weights.values()), k=STEPS):
        print(action)
        getattr(history, action)()
        assert publishing.published(history.project.settings).info["model"] == history.models[history.current]
        for path, content in history.mine.items():
            assert (history.project.folder / path).read_bytes() == content, path
    history.build()
    assert Describer.load(history.data / "model").describe("[[Paris]]")["mentions"][0]["words"]
