from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from linkdesc_assets.descriptions.distributions import Targets
from linkdesc_assets.model.pretrained import load_masked_lm, locate
from linkdesc_assets.model.student import Student
from linkdesc_assets.stages.layout import need
from linkdesc_assets.stages.models import ExperimentArtifacts, tracker
from linkdesc_assets.training.batches import Batches
from linkdesc_assets.training.calibrate import link_threshold
from linkdesc_assets.training.experiment import Experiment
from linkdesc_assets.training.objective import rate_of
from linkdesc_assets.training.pool import Pool
from linkdesc_assets.training.trainer.loop import Diverged, train
from linkdesc_assets.training.trainer.ranks import Rank


@pytest.fixture
def inputs(built, tmp_path):
    return ExperimentArtifacts(built.settings, "default").inputs(tmp_path)


@pytest.fixture
def experiment(built, inputs, tiny_model):
    def experiment(backbone=tiny_model, **changes):
        return Experiment(
            inputs,
            locate(str(backbone)),
            built.settings.training.model_copy(update={"steps": 12, "validations": 4} | changes),
        )

    return experiment


def run(experiment, checkpoint, log=lambda step, values: None):
    learner = experiment.learner(Rank())
    return learner, train(learner, checkpoint, log)


def test_training_lowers_the_loss_and_keeps_the_best_checkpoint(built):
    info = need(built.settings, "trained_model", "default").info
    assert info["history"][-1]["kl"] < 0.8 * info["history"][0]["kl"]
    assert info["best_step"] == min(info["history"], key=lambda point: point["valid_loss"])["step"]
    assert not list((built.folder / "data" / "checkpoints").iterdir())


def test_spans_stay_on_their_anchors_through_cropping_and_swapping(built, inputs):
    settings = built.settings.training.model_copy(update={"swap": 0.5})
    targets = Targets.load(inputs.descriptions)
    batches = Batches(Pool.open(inputs.pool), targets, settings)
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


@pytest.mark.parametrize(("precision", "pooling"), [("fp32", "first"), ("bf16", "mean"), ("fp32", "tokens")])
def test_only_the_top_layers_learn_and_a_saved_student_loads_the_same(experiment, inputs, tmp_path, precision, pooling):
    own = experiment(steps=4, frozen=0.5, precision=precision, pooling=pooling)
    student = run(own, tmp_path / "checkpoint")[0].objective.student
    before = Student.start(own.backbone, ["a"], np.ones(1)).place(student.device, precision).encoder.state_dict()
    changed = {name for name, value in student.encoder.state_dict().items() if not value.equal(before[name])}
    assert {name[: len("layers.1")] for name in changed} == {"layers.1"}
    student.save(tmp_path)
    texts = [row.marked for row in inputs.validation.sample(2)]
    torch.testing.assert_close(
        Student.load(tmp_path, student.device, precision)(texts), student.place(student.device, precision)(texts)
    )


@pytest.mark.parametrize("pooling", ["first", "mean", "tokens"])
def test_pooling_is_that_of_the_plain_encoders_states(experiment, tiny_bart, pooling):
    learner = experiment(tiny_bart, pooling=pooling).learner(Rank())
    student, batch = learner.objective.student.place(torch.device("cpu"), "fp32"), learner.objective.source[1]
    windows, expected = student.tokens.windows(batch.texts), {}
    for ids, spans, *_ in windows:
        states = student.encoder.reader(torch.tensor([ids])).last_hidden_state[0]
        expected |= {place: states[first : first + 1 if pooling == "first" else last] for first, last, place in spans}
    means = torch.stack([expected[place].mean(0) for place in range(len(expected))])
    torch.testing.assert_close(student(batch.texts).span, means, atol=1e-4, rtol=0)
    plan = learner.objective.plan(1)
    trained = [own if pooling == "tokens" else own.mean(0, keepdim=True) for own in expected.values()]
    trained = torch.cat([own for own, place in zip(trained, expected, strict=True) if batch.targets[place] >= 0])
    torch.testing.assert_close(student.encoder.means(plan.requests)[plan.described], trained, atol=1e-4, rtol=0)


@pytest.mark.parametrize("at_once", [7, 1000])
def test_the_second_head_is_the_plain_models_loss_outside_the_spans(experiment, tiny_model, monkeypatch, at_once):
    monkeypatch.setattr("linkdesc_assets.training.second_head.TOKENS_AT_ONCE", at_once)
    learner = experiment(alpha=0.25, contrastive=0).learner(Rank())
    objective, (network, tokenizer) = learner.objective.cpu(), load_masked_lm(locate(str(tiny_model)))
    plan, batch = objective.plan(1), objective.source[1]
    entropies, free = [], 0
    for (ids, spans, *_), request in zip(
        learner.objective.student.tokens.windows(batch.texts), plan.requests, strict=True
    ):
        masked = torch.tensor(request.ids) == tokenizer.mask_token_id
        assert not any(masked[first:last].any() for first, last, _ in spans)
        free += len(ids) - 2 - sum(last - first for first, last, _ in spans)
        logits = network(torch.tensor([request.ids])).logits[0]
        entropies += functional.cross_entropy(logits, torch.tensor(ids), reduction="none")[masked].tolist()
    assert len(entropies) / free == pytest.approx(0.15, abs=0.05)
    terms, logits, _ = objective(plan, learner.encoder.cpu().means(plan.requests))
    assert terms["mlm"].item() == pytest.approx(np.mean(entropies), rel=1e-4)
    dense = torch.tensor(objective.source.distributions.matrix(logits.shape[1]).toarray()[plan.targets])
    softened = functional.kl_div((logits / 2).log_softmax(1), (dense.log() / 2).softmax(1), reduction="batchmean")
    assert terms["loss"].item() == pytest.approx(0.25 * np.mean(entropies) + 0.75 * 4 * softened.item(), rel=1e-4)


def test_an_interrupted_run_goes_on_from_its_checkpoint_to_the_same_weights(experiment, tmp_path):
    def stop(step, values):
        if step == 9:
            raise KeyboardInterrupt

    own, steps = experiment(loss="mse-negatives", alpha=0.1), []
    whole, info = run(own, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        run(own, tmp_path / "cut", stop)
    resumed, again = run(own, tmp_path / "cut", lambda step, values: steps.append(step))
    assert (steps, again["history"][-1]) == ([9, 10, 12], pytest.approx(info["history"][-1], abs=1e-4))
    torch.testing.assert_close(resumed.weights(), whole.weights())


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-4] + b"oops", lambda data: b""])
def test_a_damaged_checkpoint_is_not_used(experiment, tmp_path, damage):
    own, steps, file = experiment(steps=4), [], tmp_path / "checkpoint"
    run(own, file)
    file.write_bytes(damage(file.read_bytes()))
    run(own, file, lambda step, values: steps.append(step))
    assert steps == [1, 2, 3, 4]


@pytest.mark.parametrize("other", [{"frozen": 0.5}, {"alpha": 0.1}, {"steps": 5}])
def test_the_checkpoint_of_another_kind_of_run_is_not_used(experiment, tmp_path, other):
    steps, file = [], tmp_path / "checkpoint"
    run(experiment(**{"steps": 2} | other), file)
    run(experiment(steps=4), file, lambda step, values: steps.append(step))
    assert steps == [1, 2, 3, 4]


def test_running_out_of_memory_shrinks_the_batch_and_changes_nothing(experiment, tmp_path, scarce_memory):
    _, info = run(experiment(), tmp_path / "whole")
    refused = scarce_memory(texts=10)
    learner, shrunk = run(experiment(), tmp_path / "shrunk")
    assert (learner.splitter.pieces, len(refused) < 10) == (4, True)
    assert shrunk["history"][-1] == pytest.approx(info["history"][-1], abs=2e-3)


@pytest.mark.slow
def test_two_ranks_agree_with_one(built, experiment, tmp_path, monkeypatch):
    monkeypatch.setenv("LINKDESC_STEP_DEVICE", "cpu")
    own, track, histories = experiment(alpha=0.1), partial(tracker, built.settings, "default", "run", {}), []
    for ranks in (1, 2):
        (out := tmp_path / str(ranks)).mkdir()
        histories.append(own.write_student(out, tmp_path / f"checkpoint{ranks}", ranks, track)["history"])
    for one, two in zip(*histories, strict=True):
        assert two == pytest.approx(one, abs=2e-3)
    for file in ("heads.safetensors", "encoder/model.safetensors"):
        one, two = (load_file(tmp_path / ranks / file) for ranks in "12")
        one.pop("encoder.layer.0.attention.self.key.bias", None)  # it has no effect, so its gradient is all rounding
        one.pop("encoder.layer.1.attention.self.key.bias", None)
        torch.testing.assert_close(one, {name: two[name] for name in one}, atol=2e-3, rtol=0)


@pytest.mark.slow
def test_a_rank_that_diverges_stops_all_with_its_reason(built, experiment, tmp_path, monkeypatch):
    monkeypatch.setenv("LINKDESC_STEP_DEVICE", "cpu")
    track = partial(tracker, built.settings, "default", "run", {})
    info = experiment(steps=1000, rate=1e30).write_student(tmp_path, tmp_path / "checkpoint", 2, track)
    assert info == {"stopped": "its loss was not a number by step 10: set a rate under 1e+30"}


def test_a_collapsed_run_stops_early(experiment, tmp_path, monkeypatch):
    monkeypatch.setattr("linkdesc_assets.training.objective.GRACE", 10)
    learner = experiment(steps=1000, validations=100).learner(Rank())
    learner.objective.student.heads.decoder.weight.requires_grad_(False).zero_()
    with pytest.raises(Diverged, match="collapsed by step 20, and gave 100% of spans the same answer"):
        train(learner, tmp_path / "checkpoint", lambda step, values: None)


def test_a_larger_encoder_gets_a_lower_rate(built, describer):
    student, unset = describer.link_model.student, built.settings.training.model_copy(update={"rate": None})
    assert (rate_of(built.settings.training, student), rate_of(unset, student)) == (2e-3, 1e-4)
    student = SimpleNamespace(encoder=SimpleNamespace(width=1024, layers=range(24)))
    assert rate_of(unset, student) == pytest.approx(3.75e-5)


def test_the_link_threshold_rises_until_named_articles_are_right_enough():
    chances = np.array([0.25, 0.555, 0.655, 0.8, 0.9])
    assert link_threshold(chances, np.array([0, 1, 1, 1, 1], bool)) == 0.3
    assert link_threshold(chances, np.array([0, 1, 0, 1, 1], bool)) == 0.66
