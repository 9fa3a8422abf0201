"""Check the GPU path against the CPU, and time it. It needs no download, no Dagster, and no build.

    PYTHONPATH=. python benchmarks/gpu.py

The model has xlm-roberta-base's shape with random weights, which cost the same time as trained ones. Its texts are
words of the sample wiki in random order. With no GPU it runs on the CPU, where only --tiny is quick.
"""

import argparse
import random
import re
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers
from datasets import Dataset

import linkdesc_assets
from linkdesc_assets.descriptions.cache import TeacherCache, answer_key
from linkdesc_assets.descriptions.distributions import Distributions, Targets
from linkdesc_assets.descriptions.teacher import Teacher
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.pretrained import Pretrained
from linkdesc_assets.model.student import Student
from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.settings.presets import PRESETS
from linkdesc_assets.store.schemas import MENTION_DESCRIPTIONS, MENTIONS
from linkdesc_assets.text.spans import Mention
from linkdesc_assets.training.batches import Batches
from linkdesc_assets.training.objective import DescriptionObjective
from linkdesc_assets.training.pool import Pool
from linkdesc_assets.training.trainer.learner import Learner
from linkdesc_assets.training.trainer.loop import plans, train
from linkdesc_assets.training.trainer.ranks import Rank

PROMPT = "{before}{span} (or<mask>, or any other<mask>){after}"
FULL, CPU, DEVICE = PRESETS["full"], torch.device("cpu"), pick_device()
PRECISION = pick_precision("auto", DEVICE)  # a T4 has no bf16
SHARES = {"contrastive": 1, "swap": 0.15, "homonyms": 0.2, "others": 0.25, "words": 0}
RECIPE = FULL["training"] | SHARES | {"loss": "kl", "pooling": "mean", "temperature": None, "alpha": 0, "seed": 0}
_TEXT = " ".join(file.read_text("utf-8") for file in sorted(Path(linkdesc_assets.__file__).parent.rglob("*.wiki")))
WORDS = list(Counter(re.findall(r"[^\W\d]{2,}", _TEXT)))


def random_model(folder: Path, tiny: bool) -> Pretrained:
    """Return a model with random weights, saved in the folder."""
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")] + [(f"▁{word}", -5.0) for word in WORDS]
    pieces += [(letter, -9.0) for letter in sorted(set(_TEXT + "▁") - set(" \n"))]
    pieces += [(f"▁{number}x", -20.0) for number in range(0 if tiny else 250_001 - len(pieces))] + [("<mask>", 0.0)]
    shape = (
        {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 96} if tiny else {}
    )
    config = transformers.XLMRobertaConfig(vocab_size=len(pieces), max_position_embeddings=514, **shape)
    torch.manual_seed(0)
    transformers.XLMRobertaForMaskedLM(config).save_pretrained(folder)
    transformers.XLMRobertaTokenizer(vocab=pieces).save_pretrained(folder)
    return Pretrained(folder, "random")


def mentions(count: int, words: range) -> list[Mention]:
    """Return mentions in random texts."""
    rng = random.Random(0)
    sides = (
        [" ".join(rng.choices(WORDS, k=size)) for size in (n // 2, 1, n // 2)] for n in rng.choices(words, k=count)
    )
    return [Mention(" ".join(parts), len(parts[0]) + 1, len(parts[0]) + 1 + len(parts[1])) for parts in sides]


def synthetic_pool(concepts: int, vocabulary: int) -> tuple[Pool, Targets]:
    """Return four rows for each concept, each with two links."""
    rng = np.random.default_rng(0)
    items = np.arange(concepts) + 1
    rows = [
        {"item": item, "span_index": 0, "text": text, "language": ("en", "es")[number % 2], "page": ""}
        | {
            "spans": [
                {"start": start, "end": end, "item": item},
                {"start": end + 1, "end": text.find(" ", end + 1), "item": other},
            ]
        }
        for number, ((text, start, end), item, other) in enumerate(
            zip(mentions(4 * concepts, range(24, 48)), items.repeat(4), rng.choice(items, 4 * concepts), strict=True)
        )
    ]
    table = pa.Table.from_pylist(rows)
    pairs = rng.choice(items, (concepts, 2))
    indices = ((rng.integers(vocabulary, size=(concepts, 1)) + np.arange(200)) % vocabulary).astype(np.int32)
    weights = np.tile(0.2 * 0.8 ** np.arange(200, dtype=np.float32), (concepts, 1))
    tokens = pa.table({"token": [f"▁{WORDS[number % len(WORDS)]}" for number in range(vocabulary)]})
    pairs = pa.table(list(pairs.T), ["first", "second"])
    tables = table, pairs, pairs, MENTION_DESCRIPTIONS.empty_table(), table[:400]
    pool = Pool(*(Dataset(part).with_format("arrow") for part in tables))
    return pool, Targets(items, Distributions(indices, weights), tokens)


def learner(model: Pretrained, batches: Batches, device: torch.device, precision: str) -> Learner:
    """Return a new student's learner for these batches."""
    tokens = batches.concepts.vocabulary["token"].to_pylist()
    rank = Rank()
    student = Student.start(model, tokens, np.ones(len(tokens), np.float32))
    rank.device = device
    return DescriptionObjective(student, None, batches, batches.settings).learner(rank, precision)


@contextmanager
def never_waiting(device: torch.device) -> Iterator[None]:
    """Fail if the host waits for the GPU, or if attention is not fused."""
    if device.type != "cuda":
        yield
        return
    fused = [torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION]
    with (
        mock.patch("linkdesc_assets.model.encoder.kernels._ATTENTION", fused),
        warnings.catch_warnings(action="ignore"),
    ):
        torch.cuda.set_sync_debug_mode("error")
        yield
        torch.cuda.set_sync_debug_mode("default")


def check(model: Pretrained) -> None:
    """Check the teacher's logits, and a training step's loss and gradient, against fp32 on the CPU."""
    batches = Batches(*synthetic_pool(200, 500), SimpleNamespace(**RECIPE | {"batch": 32}))
    questions = [(PROMPT, mention) for mention in mentions(32, range(4, 100))]

    def results(device: torch.device, precision: str) -> dict[str, torch.Tensor]:
        teacher = Teacher(model, 100, device, precision)
        trainee = learner(model, batches, device, precision)
        with never_waiting(device):
            _, logits, normalizer, _ = teacher.fill_masks(teacher.encode(questions))
            loss = trainee.learn(trainee.objective.plan(1), 1)["loss"]
        return {
            "logits": logits.cpu(),
            "normalizer": normalizer.cpu(),
            "loss": loss.cpu(),
            "gradient": trainee.gradient.cpu(),
        }

    expected = results(CPU, "fp32")
    for precision, limit in {PRECISION: 0.1, "fp32": 1e-3}.items():
        found = results(DEVICE, precision)
        errors = {
            name: ((value - expected[name]).norm() / expected[name].norm()).item() for name, value in found.items()
        }
        print(f"error in {precision}:", ", ".join(f"{name} {error:.1e}" for name, error in errors.items()))
        assert all(error < limit for error in errors.values()), f"{precision} does not agree with the CPU"


def time_teacher(model: Pretrained, count: int, folder: Path, joined: bool) -> None:
    """Time the teacher from files of texts to answers on disk, loading the model included."""
    asked = mentions(count, range(24, 68))
    size = FULL["teacher"]["shard"]
    teacher = Teacher(model, 100, DEVICE, PRECISION)
    sample = asked[: 16 * plain.BATCH]
    tokens = np.mean(list(map(len, teacher.encode([(PROMPT, mention) for mention in sample]))))
    baseline = plain.rate(
        plain.fill_mask(model.folder, PRECISION), [teacher.text_of(PROMPT, mention) for mention in sample]
    )
    table = pa.table([np.arange(count) // 32, *map(list, zip(*asked, strict=True))], schema=MENTIONS)
    if joined:
        from linkdesc_assets.descriptions.features import Features
        from linkdesc_assets.settings.sections import TeacherSettings

        pq.write_table(table, folder / "mentions.parquet")
        features = Features(folder / "cache", model, TeacherSettings(shard=size, precision=PRECISION), cores())
        seconds = plain.seconds(features.write, folder / "mentions.parquet", folder / "features.parquet")
    else:
        table = pa.table(
            {"key": [answer_key(PROMPT, mention) for mention in asked], "prompt": [PROMPT] * count}
            | table.drop_columns("item").to_pydict()
        )
        shards = [folder / f"{first}.parquet" for first in range(0, count, size)]
        for shard in shards:
            pq.write_table(table.slice(int(shard.stem), size), shard)
        cache = TeacherCache(folder / "cache", model.revision, 100)
        seconds = plain.seconds(lambda: Teacher(model, 100, DEVICE, PRECISION).answer_shards(shards, cache))
    print(f"teacher: {count:,} prompts of {tokens:.0f} tokens in {seconds:.1f} s, {count / seconds:,.0f} a second")
    print(f"  the pipeline in {PRECISION}: {baseline:,.0f} a second, {count / seconds / baseline:.1f} times slower")


def time_training(model: Pretrained, concepts: int, steps: int, folder: Path) -> None:
    """Time the `full` preset's recipe, from a quarter of the steps to the last before validation."""
    settings = SimpleNamespace(**RECIPE | {"steps": steps, "validations": 1})
    batches = Batches(*synthetic_pool(concepts, min(concepts, FULL["descriptions"]["vocabulary"])), settings)
    trainee, times = learner(model, batches, DEVICE, PRECISION), {}
    train(trainee, folder / "checkpoint", lambda step, _: times.update({step: time.perf_counter()}))
    first = sorted(times)[len(times) // 4]
    last = sorted(times)[-2]
    sizes = [
        (sum(len(request.ids) for request in plan.requests), plan.size)
        for plan in plans(trainee, range(first + 1, last + 1))
    ]
    tokens, spans = np.sum(sizes, 0) / (times[last] - times[first])
    print(f"training: {tokens:,.0f} tokens and {spans:,.0f} spans a second, {np.mean(sizes, 0)[0]:,.0f} tokens a step")
    batches.settings = SimpleNamespace(**vars(settings) | {"batch": plain.BATCH})  # full logits fill the memory
    theirs = plain.PlainTraining(model.folder, batches, np.arange(len(batches.concepts.vocabulary)))
    theirs = theirs.train(steps // 10, PRECISION, settings.rate)
    print(f"  Trainer in {PRECISION}: {theirs:,.0f} spans a second, {spans / theirs:.1f} times slower")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=["check", "teacher", "training"])
    parser.add_argument("--prompts", type=int, default=16 * FULL["teacher"]["shard"], help="default: one step's")
    parser.add_argument("--joined", action="store_true", help="time the whole asset; needs duckdb and pydantic")
    parser.add_argument("--tiny", action="store_true", help="a tiny model and little data, to try the script")
    options = parser.parse_args()
    print(
        torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU",
        f"with {cores()} cores, torch {torch.__version__}",
    )
    with tempfile.TemporaryDirectory() as scratch:
        model = random_model((folder := Path(scratch)) / "model", options.tiny)
        prompts, concepts, steps = (64, 300, 30) if options.tiny else (options.prompts, FULL["concepts"]["count"], 400)
        parts = {
            "check": partial(check, model),
            "teacher": partial(time_teacher, model, prompts, folder, options.joined),
            "training": partial(time_training, model, concepts, steps, folder),
        }
        for name in options.only or parts:
            parts[name]()
