"""Time the teacher, training and `describe` beside the plain transformers way and sentence-transformers.

    python benchmarks/speed.py linkdesc.toml

The settings are those of a finished build. The teacher and `describe` get sentences of its test pages, and slow
baselines a sample of the same. `--only training quality` needs a build with `targets = "teacher"`.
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
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import transformers

from linkdesc_assets import Describer
from linkdesc_assets.corpus.examples import Row
from linkdesc_assets.descriptions.features import Features
from linkdesc_assets.inference.article_index import ALIAS_COLUMNS, ARTICLE_COLUMNS, FOLDER, ArticleIndex
from linkdesc_assets.model.hardware import cpu_has, pick_device, pick_precision
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.settings import Settings, load_settings
from linkdesc_assets.settings.components import XLM_R
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.stages.models import ExperimentArtifacts
from linkdesc_assets.store.artifacts import Recipe, find
from linkdesc_assets.store.schemas import MENTIONS
from linkdesc_assets.text.spans import MASK
from linkdesc_assets.text.windows import around
from linkdesc_assets.training.experiment import Experiment
from linkdesc_assets.training.metrics import description_scores
from linkdesc_assets.training.trainer.ranks import Rank

SENTENCES, PROMPTS = 3000, 1000
ARTICLES, ALIASES, KEYS_AN_ALIAS = 7_000_000, 50_000_000, 4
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
    mentions = sorted(set(mentions))[:PROMPTS]
    mask = transformers.AutoTokenizer.from_pretrained(model.folder).mask_token
    prompt_text = prompt.replace(MASK, mask)
    texts = [prompt_text.format(text=text, before=text[:a], span=text[a:b], after=text[b:]) for text, a, b in mentions]
    fastest = pick_precision("auto", pick_device())
    baselines = {}
    loading = {}
    tops = {}
    for precision in ["fp32", "bf16"] if fastest == "bf16" else ["fp32"]:  # it has no int8
        name = f"pipeline in {precision}"
        loading[precision] = plain.seconds(plain.fill_mask, model.folder, precision)
        baselines[precision] = show(name, plain.rate(plain.fill_mask(model.folder, precision), texts[:128]), "prompts")
    has_int8 = pick_device().type == "cpu" and cpu_has("avx2")
    for precision in dict.fromkeys(["fp32", fastest, "int8" if has_int8 else fastest]):
        for count in [128] if precision == "fp32" else [128, len(mentions)]:
            (folder := scratch / f"{precision}{count}").mkdir()
            pq.write_table(pa.table([range(count), *zip(*mentions[:count], strict=True)], MENTIONS), folder / "in")
            variant = settings.teacher.model_copy(update={"precision": precision, "prompts": [prompt]})
            seconds = plain.seconds(
                Features(folder, model, variant, settings.workers).write, folder / "in", folder / "out"
            )
            equal = {f"pipeline in {name}": count / (loading[name] + count / rate) for name, rate in baselines.items()}
            show(f"teacher in {precision}, {count:,} prompts", count / seconds, "prompts", equal)
        answers = pq.read_table(scratch / f"{precision}128" / "out")["answers"].to_pylist()
        tops[precision] = [set(answer["tokens"][:10]) for row in answers for answer in row]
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


def documents(rows: list[Row], count: int, sentences: int = 20) -> list[str]:
    """Return English texts with no marks, each of so many sentences."""
    texts = [row.text for row in rows if row.language == "en"]
    return [" ".join(islice(cycle(texts), nth * sentences, (nth + 1) * sentences)) for nth in range(count)]


def describe(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time describing beside xlm-roberta-base only encoding, in turns, and take the medians of three."""
    model = path_of(settings, "published_model")
    describer = Describer.load(model)
    texts, lines = [row.text for row in rows], list(map(marked, rows))
    encoders = plain.sentence_encoders(locate(XLM_R).folder, scratch)
    work = {name: (encode, texts[:256]) for name, encode in encoders.items()}
    work["describe, marked"] = describer.describe, lines[:256]
    work["describe, no marks"] = partial(describer.describe, marks=False), texts[:256]
    rates = np.median([[plain.rate(*pair) for pair in work.values()] for _ in range(3)], 0)
    best = {"the fastest encoder": rates[: len(encoders)].max()}
    for name, rate in zip(work, rates, strict=True):
        show(name, rate, "sentences", None if name in encoders else best)
    del encoders, work
    stories = documents(rows, 24)
    show(
        "documents of 20 sentences, no marks",
        20 * plain.rate(partial(describer.describe, marks=False), stories),
        "sentences",
        best,
    )
    (scratch / "lines").write_text("\n".join(lines[:SENTENCES]), "utf-8")
    seconds, peak = command(model, "--input", scratch / "lines")
    show(f"command line with its start, {SENTENCES:,}, {peak:.2f} GB", SENTENCES / seconds, "sentences", best)


def busy(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time describing and a training step, alone and then with another busy process on each core."""
    describer, lines = Describer.load(path_of(settings, "published_model")), list(map(marked, rows[:100]))
    artifacts = ExperimentArtifacts(settings, settings.published)
    artifacts.pool().build()
    learner = Experiment(artifacts.inputs(scratch), locate(artifacts.training.backbone), artifacts.training).learner(
        Rank()
    )
    work = {
        "20 describe calls": lambda: list(map(describer.describe, lines[:20])),
        "a call with 100 sentences": lambda: describer.describe(lines),
        "3 training steps": lambda: _steps(learner, range(1, 4)),
    }
    alone = {name: min(plain.seconds(call) for _ in range(2)) for name, call in work.items()}
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores())]
    try:
        for name, call in work.items():
            print(
                f"{name}: {alone[name]:.2f} s, and {plain.seconds(call) / alone[name]:.1f} times that on a busy machine"
            )
    finally:
        for other in others:
            other.kill()


def _enlarged(model: Path, out: Path) -> dict:
    """Write the model with generated articles and aliases beside its own."""
    find(model).copy_to(out)
    known, rng = ArticleIndex.load(model), np.random.default_rng(0)

    def save(name: str, values: np.ndarray) -> None:
        (out / FOLDER / f"{name}.npy").unlink()
        np.save(out / FOLDER / f"{name}.npy", values)

    rows = np.arange(ARTICLES) % len(known.items)
    for name in [*ARTICLE_COLUMNS, "topics"]:
        save(name, getattr(known, name)[rows])
    save("items", items := np.append(known.items, known.items[-1] + 1 + np.arange(ARTICLES - len(known.items))))
    save("title_offsets", offsets := np.append(0, np.diff(known.title_offsets)[rows].cumsum()))
    save("title_bytes", np.resize(known.title_bytes, offsets[-1]))
    count = ALIASES * KEYS_AN_ALIAS
    keys = rng.integers(1, 2 * (2**64 // count) * 0.99, count, np.uint64).cumsum()
    places = np.searchsorted(keys, known.aliases.keys)
    generated = keys, np.resize(items.astype(np.int32), count), np.ones(count, np.int32), np.zeros(count, np.int8)
    for name, values, own in zip(ALIAS_COLUMNS, generated, known.aliases, strict=True):
        save(name, np.insert(values, places, own))
    return {}


def index(settings: Settings, rows: list[Row], scratch: Path) -> None:
    """Time what the index of all of Wikipedia adds, and how time grows with a document's length."""
    model = path_of(settings, "published_model")
    large = Recipe(scratch / "large", [], partial(_enlarged, model)).build().path
    loading = """import sys, time, torch; from linkdesc_assets import Describer
started = time.perf_counter(); model = Describer.load(sys.argv[1]); seconds = time.perf_counter() - started
model.describe("In Paris."); print(seconds, open("/proc/self/status").read().split("RssAnon:")[1].split()[0])"""
    runs = [
        [subprocess.check_output([sys.executable, "-c", loading, path]).split() for path in (model, large)]
        for _ in range(3)
    ]
    for name, (seconds, private) in zip(("own", "large"), np.median(np.array(runs, float), 0), strict=True):
        print(f"with the {name} index it loads in {seconds:.2f} s, and takes {private / 1e6:.2f} GB of private memory")
    calls = [partial(Describer.load(path).describe, marks=False) for path in (model, large)]
    turns = np.array_split(documents(rows, 24), 6)
    few, many = np.sum([[plain.seconds(call, stories) for call in calls] for stories in turns][1:], 0)
    print(f"a document takes {many / few - 1:+.0%} with {ARTICLES:,} articles and {ALIASES:,} aliases")
    for sentences in (20, 200, 2000):
        [story] = documents(rows, 1, sentences)
        show(
            f"one document of {len(story):,} characters",
            len(story) / plain.seconds(calls[1], story) / 1000,
            "thousand characters",
        )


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


PARTS = {part.__name__: part for part in (teacher, training, quality, describe, busy, index, start)}


def main(config: Path, only: Sequence[str]) -> None:
    """Run the chosen benchmarks."""
    settings = load_settings(config)
    with tempfile.TemporaryDirectory(dir=settings.data_dir) as scratch:
        rows = ExperimentArtifacts(settings, settings.published).corpus("test", Path(scratch)).sample(SENTENCES // 3)
        random.Random(0).shuffle(rows)
        for name in only:
            PARTS[name](settings, rows, Path(scratch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=["teacher", "describe", "busy", "index", "start"])
    main(**vars(parser.parse_args()))
