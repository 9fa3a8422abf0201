"""The GPU's ways of working, with no GPU. Tensors on the device "meta" have no values, so waiting for one fails."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from linkdesc_assets.descriptions.cache import TeacherCache
from linkdesc_assets.descriptions.teacher import Teacher
from linkdesc_assets.model.encoder import base, search
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.qa.training import QaTrainingSetup
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages.models import ExperimentArtifacts
from linkdesc_assets.stages.questions import qa_examples
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.experiment import Experiment
from linkdesc_assets.training.trainer.loop import plans
from linkdesc_assets.training.trainer.ranks import Rank

META, CPU, PROMPT = torch.device("meta"), torch.device("cpu"), "{text} {span} is a<mask> or<mask>."


@pytest.fixture(autouse=True)
def rank(monkeypatch):
    monkeypatch.setitem(base.TOKENS_A_BATCH, "meta", 512)
    monkeypatch.setitem(search.SCORES_AT_ONCE, "meta", 1)
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda optimizer: None)  # it has no fused form there
    monkeypatch.setattr("linkdesc_assets.training.trainer.ranks.pick_device", lambda: META)
    return Rank()


@pytest.mark.parametrize("changes", [{}, {"alpha": 0.1, "loss": "mse-negatives", "pooling": "tokens"}])
def test_a_students_step_never_waits_and_other_processes_plan_the_same(built, tiny_model, tmp_path, rank, changes):
    inputs, settings = ExperimentArtifacts(built.settings, "default").inputs(tmp_path), built.settings.training
    learner = Experiment(inputs, locate(str(tiny_model)), settings.model_copy(update=changes)).learner(rank)
    for step, plan in enumerate(plans(learner, range(3, 6)), 3):
        assert plan.requests == learner.objective.plan(step).requests
        assert learner.learn(plan, step)["loss"].device == META
    assert step == 5


def test_a_readers_step_never_waits(tiny_model, tmp_path, rank):
    settings = parse_settings({"preset": "sample", "qa": {}}, tmp_path)
    learner = QaTrainingSetup(qa_examples(settings).build(), locate(str(tiny_model)), settings.qa, 0).learner(rank)
    [plan] = plans(learner, range(1, 2))
    assert {own.device for own in learner.learn(plan, 1).values()} == {META}


def test_the_teacher_never_waits(tiny_model):
    teacher = Teacher(locate(str(tiny_model)), 10, META, "bf16")
    tokens, *_ = teacher.fill_masks(teacher.encode([(PROMPT, Mention("A river.", 2, 7))] * 100))
    assert (tokens.shape, tokens.device) == ((200, 10), META)


def test_shards_answered_side_by_side_keep_their_keys(tiny_model, tmp_path):
    teacher, cache = Teacher(locate(str(tiny_model)), 10, CPU, "fp32"), TeacherCache(tmp_path / "cache", "", 10)
    words, teacher.shards_at_once = ["river", "city", "metal", "planet", "bird"], 3
    for word in words:
        row = {"key": word, "prompt": PROMPT, "text": word, "start": 0, "end": len(word)}
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / word)
    teacher.answer_shards([tmp_path / word for word in words], cache)
    found = {row["key"]: row["answers"] for row in pq.read_table(cache.shards("fp32")).to_pylist()}
    assert found == {word: teacher.answer([(PROMPT, Mention(word, 0, len(word)))]).to_pylist()[0] for word in words}
