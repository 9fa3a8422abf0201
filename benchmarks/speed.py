"""Time the teacher, training and `describe` beside the plain transformers way and sentence-transformers.

    python benchmarks/speed.py linkdesc.toml

The settings are those of a finished build with `targets = "teacher"`.
The teacher and `describe` get sentences of its test
pages. Slow baselines are timed on a sample of the same sentences.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from linkdesc_assets import Describer
from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.descriptions.features import Features
from linkdesc_assets.inference.articles import Articles
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.settings import Settings, load_settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.models import ExperimentArtifacts
from linkdesc_assets.store.artifacts import Recipe, find
from linkdesc_assets.store.schemas import MENTIONS
from linkdesc_assets.text.windows import around
from linkdesc_assets.training.experiment import Experiment
from linkdesc_assets.training.metrics import description_scores
from linkdesc_assets.training.trainer.ranks import Rank

SENTENCES, CONCEPTS, ALIASES = 10_000, 100_000, 10_000_000
QUALITY_STEPS = 40


def show(name: str, rate: float, unit: str, baselines: dict[str, float] | None = None) -> float:
    """Print a rate beside its baselines, and return it."""
    ratios = "".join(
        f"; {rate / baseline_rate:.1f}× {baseline}" for baseline, baseline_rate in (baselines or {}).items()
    )
    print(f"{name:52} {rate:7.1f} {unit} a second{ratios}", flush=True)
    return rate


def teacher(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time the teacher. Each time includes loading the model."""
    model = locate(settings.teacher.model)
    [prompt] = settings.teacher.prompts[:1]
    mentions = [around(row.marked.mentions()[0], settings.teacher.window) for row in rows if row.language == "en"]
    texts = [prompt.format(text=text, before=text[:a], span=text[a:b], after=text[b:]) for text, a, b in mentions]
    fastest = pick_precision("auto", pick_device())
    baselines = {}
    loading = {}
    tops = {}
    for precision in dict.fromkeys(["fp32", pick_precision("auto", pick_device())]):
        name = f"pipeline in {precision}"
        loading[precision] = plain.seconds(plain.fill_mask, model.folder, precision)
        baselines[precision] = show(name, plain.rate(plain.fill_mask(model.folder, precision), texts[:128]), "prompts")
    has_int8 = pick_device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_vnni")
    for precision in dict.fromkeys(["fp32", fastest, "int8" if has_int8 else fastest]):
        for count in (200, len(mentions)):
            (folder := scratch / f"{precision}{count}").mkdir()
            pq.write_table(pa.table([range(count), *zip(*mentions[:count], strict=True)], MENTIONS), folder / "in")
            variant = settings.teacher.model_copy(update={"precision": precision, "prompts": [prompt]})
            seconds = plain.seconds(
                Features(folder, model, variant, settings.workers).write, folder / "in", folder / "out"
            )
            equal = {f"pipeline in {name}": count / (loading[name] + count / rate) for name, rate in baselines.items()}
            show(f"teacher in {precision}, {count:,} prompts", count / seconds, "prompts", equal)
        tops[precision] = [
            set(answer["tokens"][:10]) for row in pq.read_table(folder / "out")["answers"].to_pylist() for answer in row
        ]
        shared = np.mean([len(exact & other) for exact, other in zip(tops["fp32"], tops[precision], strict=True)])
        print(f"{precision} shares {shared:.2f} of the top 10 tokens with fp32")


def _learning(settings: Settings, scratch: Path, **changes: object) -> tuple:
    """Return our learner, and what makes the plain one with the same batches."""
    artifacts = ExperimentArtifacts(settings, settings.published)
    artifacts.pool().build()
    recipe = artifacts.training
    inputs = artifacts.inputs(scratch)
    learner = Experiment(inputs, backbone := locate(recipe.backbone), recipe.model_copy(update=changes)).learner(Rank())
    source = learner.objective.source
    return learner, partial(plain.PlainTraining, backbone.folder, source, source.concepts.vocabulary["id"].to_numpy())


def _steps(learner, steps: range) -> int:
    spans = 0
    for step in steps:
        learner.learn(plan := learner.objective.plan(step), step)["loss"].item()
        spans += plan.size
    return spans


def training(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time training beside transformers' Trainer."""
    theirs = {}
    for precision in dict.fromkeys(["fp32", pick_precision("auto", pick_device())]):
        for frozen in (settings.training.frozen, 0):
            learner, plainly = _learning(settings, scratch, precision=precision, frozen=frozen)
            if (name := f"Trainer in {precision}") not in theirs:
                theirs[name] = show(name, plainly().train(3, precision, learner.schedule.rate), "spans")
            _steps(learner, range(1, 3))
            started = time.perf_counter()
            rate = _steps(learner, range(2, 7)) / (time.perf_counter() - started)
            show(f"training in {precision}, {frozen:.0%} of layers frozen", rate, "spans", theirs)


def quality(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Score both ways of training, which learn from the same batches, on the same validation spans."""
    learner, plainly = _learning(settings, scratch, steps=QUALITY_STEPS)
    _steps(learner, range(1, QUALITY_STEPS + 1))
    ours, source = learner.assess(), learner.objective.source
    print(f"after {QUALITY_STEPS} steps, ours:    overlap {ours['overlap']:.3f}, KL {ours['kl']:.3f}", flush=True)
    (theirs := plainly()).train(QUALITY_STEPS, pick_precision("auto", pick_device()), learner.schedule.rate)
    predicted = theirs.describe(source.held_out.texts, source.held_out.targets)
    targets = np.array(source.held_out.targets)
    overlap, kl, _ = description_scores(predicted.__getitem__, source.distributions, targets[targets >= 0])
    print(f"after {QUALITY_STEPS} steps, Trainer: overlap {overlap.mean():.3f}, KL {kl.mean():.3f}")


def run(*arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes of a Python process."""
    peak = (
        "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
    )
    command = [sys.executable, "-c", f"{peak}\n{arguments[0]}", *map(str, arguments[1:])]
    started = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    return time.perf_counter() - started, int(done.stdout.splitlines()[-1]) / 1e6


def command(model: Path, *arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes of a describe command."""
    return run("from linkdesc_assets.cli import main; main()", "describe", "--json", "--model", model, *arguments)


def marked(row: Row) -> str:
    """Return the row's text with a link in double brackets."""
    text = row.text.replace("[", "(").replace("]", ")").replace("\n", " ")
    for start, end in reversed(row.spans):
        text = f"{text[:start]}[[{text[start:end]}]]{text[end:]}"
    return text


def describe(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time describing, from Python and from the command line."""
    from sentence_transformers import SentenceTransformer

    folder = locate(settings.training.backbone).folder
    model = path_of(settings, "published_model")
    texts = [row.text for row in rows[:SENTENCES]]
    lines = list(map(marked, rows[:SENTENCES]))
    encoder = SentenceTransformer(str(folder), model_kwargs={"dtype": "float32"})
    baselines = {
        "masked LM": show("masked LM in fp32", plain.rate(plain.masked_lm(folder), texts[:256]), "sentences"),
        "encoding": show("sentence-transformers in fp32", plain.rate(encoder.encode, texts[:768]), "sentences"),
    }
    del encoder
    describer = Describer.load(model)
    for batch, kind in ((lines[:100], "marked"), (lines, "marked"), (texts[:1000], "unmarked")):
        batch = batch if kind == "marked" else [text.replace("[", "(").replace("]", ")") for text in batch]
        show(f"Python, {len(batch):,} {kind} sentences", plain.rate(describer.describe, batch), "sentences", baselines)
    for count in (SENTENCES // 10, SENTENCES):
        (scratch / "lines").write_text("\n".join(lines[:count]), "utf-8")
        seconds, peak = command(model, "--input", scratch / "lines")
        show(
            f"command line with its start, {count:,}, {peak:.2f} GB",
            len(lines[:count]) / seconds,
            "sentences",
            baselines,
        )


def _enlarged(model: Path, out: Path) -> dict:
    """Return the model with copies of its articles, each with a vector near the original's, and many aliases."""
    find(model).copy_to(out)
    known = Articles.load(model, torch.device("cpu"))
    rng = np.random.default_rng(0)
    rows = np.arange(CONCEPTS) % len(known.items)
    spare = np.arange(CONCEPTS - len(known.items)) + known.items[-1] + 1
    table = known.table.take(rows).set_column(0, "item", [items := np.append(known.items, spare)])
    vectors = torch.nn.functional.normalize(known.vectors[rows] + torch.randn(CONCEPTS, known.vectors.shape[1]) / 40)
    aliases = known.aliases.table
    count = ALIASES - len(known.aliases.table)
    more = [rng.integers(2**64, size=count, dtype=np.uint64), rng.choice(items, count), *np.ones((2, count), np.int8)]
    for name in Articles.FILES:
        (out / name).unlink()
    Articles(table, vectors, pa.concat_tables([aliases, pa.table(more, aliases.schema)]).sort_by("key")).save(out)
    return {}


def search(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time what a large table of concepts adds."""
    model = path_of(settings, "published_model")
    lines = list(map(marked, rows[:1000]))
    large = Recipe(scratch / "large", [], partial(_enlarged, model)).build().path
    describers = Describer.load(model), Describer.load(large)
    few, many = np.median([[plain.rate(describer.describe, lines) for describer in describers] for _ in range(3)], 0)
    print(
        f"{CONCEPTS:,} concepts, in place of {len(describers[0].link_model.articles.items):,}, add {few / many - 1:.0%}"
    )
    print(f"that model, with {ALIASES:,} aliases, describes a text in {command(large, rows[0].text)[1]:.2f} GB")


def start(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time one describe command, loading included."""
    loading = "import sys; from transformers import AutoModel, AutoTokenizer\n"
    loading += "AutoModel.from_pretrained(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[1])"
    folder = locate(settings.training.backbone).folder
    model = path_of(settings, "published_model")
    ours, theirs = np.median([(command(model, marked(rows[0])), run(loading, folder)) for _ in range(3)], 0)
    print(
        f"one describe: {ours[0]:.1f} s, {ours[1]:.2f} GB; transformers loading: {theirs[0]:.1f} s, {theirs[1]:.2f} GB"
    )


PARTS = {part.__name__: part for part in (teacher, training, quality, describe, search, start)}


def main(config: Path, only: Sequence[str]) -> None:
    """Run the chosen benchmarks."""
    settings = load_settings(config)
    with tempfile.TemporaryDirectory(dir=settings.data_dir) as scratch:
        rows = ExperimentArtifacts(settings, settings.published).corpus("test", Path(scratch)).sample(SENTENCES // 4)
        random.Random(0).shuffle(rows)
        for name in only:
            PARTS[name](settings, rows, Path(scratch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    main(**vars(parser.parse_args()))
