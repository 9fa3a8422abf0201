import numpy as np
import pytest
import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.pretrained import locate
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.models import training_inputs
from linkdesc_assets.student.batches import Batches
from linkdesc_assets.student.calibrate import link_threshold
from linkdesc_assets.student.experiment import train_student
from linkdesc_assets.student.model import Student
from linkdesc_assets.student.targets import Targets


@pytest.fixture
def inputs(built, tmp_path):
    return training_inputs(built.settings, tmp_path)


def test_training_lowers_the_loss_and_keeps_the_best_checkpoint(built):
    info = need(built.settings, "trained_model", "default").info
    assert info["history"][-1]["kl"] < 0.8 * info["history"][0]["kl"]
    assert info["best_step"] == min(info["history"], key=lambda point: point["valid_loss"])["step"]


def test_spans_stay_on_their_anchors_through_cropping_and_swapping(built, inputs):
    settings = built.settings.training.model_copy(update={"swap": 0.5})
    batches = Batches(inputs.training, Targets.load(inputs.descriptions), inputs.descriptions, settings)
    anchors = {
        (mention.anchor.lower(), item)
        for row in inputs.training.sample(10_000)
        for mention, item in zip(row.marked.mentions(), row.items, strict=True)
    }
    assert batches[3] == batches[3] != batches[4]
    for batch in map(batches.__getitem__, range(20)):
        mentions = [mention for text in batch.texts for mention in text.mentions()]
        assert not all(batch.genuine)
        for mention, item, genuine in zip(mentions, batch.items, batch.genuine, strict=True):
            assert item < 0 or not genuine or (mention.anchor.lower(), item) in anchors


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_only_the_top_layers_learn_and_a_saved_student_loads_the_same(built, inputs, tiny_model, tmp_path, precision):
    settings = built.settings.training.model_copy(update={"steps": 4, "frozen": 0.5, "precision": precision})
    backbone = locate(str(tiny_model))
    student, _ = train_student(inputs, backbone, settings)
    before = Student.start(backbone, ["a"], np.ones(1)).body.to(student.device, student.body.dtype).state_dict()
    changed = {name for name, value in student.body.state_dict().items() if not value.equal(before[name])}
    assert {name[: len("encoder.layer.1")] for name in changed} == {"encoder.layer.1"}
    student.save(tmp_path)
    texts = [row.marked for row in inputs.validation.sample(2)]
    torch.testing.assert_close(Student.load(tmp_path, student.device, student.body.dtype)(texts), student(texts))


def test_a_diverging_run_says_so(built, inputs, tiny_model):
    settings = built.settings.training.model_copy(update={"steps": 8, "rate": 1e30})
    with pytest.raises(LinkdescError, match="diverged"):
        train_student(inputs, locate(str(tiny_model)), settings)


def test_the_link_threshold_rises_until_named_articles_are_right_enough():
    chances = np.array([0.3, 0.555, 0.655, 0.8, 0.9])
    assert link_threshold(chances, np.array([0, 1, 1, 1, 1], bool)) == 0.5
    assert link_threshold(chances, np.array([0, 1, 0, 1, 1], bool)) == 0.66
