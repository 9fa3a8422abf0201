"""What each part of the training recipe earns: short runs that each leave one out.

    python benchmarks/ablation.py linkdesc.toml ../shared/data/senses runs/

Needs a build up to article_descriptions, with `targets = "teacher"`.
 Students are kept in the last folder, and scored by their head and vectors
alone, on validation links and development benchmarks.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from linkdesc_assets.descriptions.distributions import Distributions, Targets
from linkdesc_assets.descriptions.mentions import plain_words
from linkdesc_assets.evaluation.baselines import PromptedTeacher
from linkdesc_assets.evaluation.benchmark_files import Pairs, read_benchmark
from linkdesc_assets.evaluation.benchmarks import score_vectors
from linkdesc_assets.evaluation.links import LinkTest
from linkdesc_assets.evaluation.probes import TOP_WORDS, load_probes
from linkdesc_assets.inference.link_model import head_words
from linkdesc_assets.inference.wording import Wording, top_indices
from linkdesc_assets.model.hardware import pick_device, pick_precision
from linkdesc_assets.model.pretrained import locate
from linkdesc_assets.model.student import Student
from linkdesc_assets.settings import load_settings
from linkdesc_assets.stages.models import ExperimentArtifacts, tracker
from linkdesc_assets.text.spans import Marked, Mention
from linkdesc_assets.text.windows import around
from linkdesc_assets.training.experiment import Experiment
from linkdesc_assets.training.metrics import description_scores

VARIANTS = {
    "default": {},
    "no-swap": {"swap": 0},
    "no-words": {"words": 0},
    "no-contrastive": {"contrastive": 0},
    "no-homonyms-or-others": {"homonyms": 0, "others": 0},
}
PAIRS = 400
SETS = {"am2ico": ["de/dev", "ru/dev"], "mcl-wic": ["dev.en-en", "dev.fr-fr", "dev.ru-ru", "test.en-ar"]}


def overlap(predicted, targets, rows):
    """Return the mean top-10 overlap with these rows of the targets."""
    return description_scores(predicted.__getitem__, targets, rows)[0].mean()


def renamed(mention, anchor):
    """Return the mention with another anchor."""
    text, start, end = mention
    return Mention(text[:start] + anchor + text[end:], start, start + len(anchor))


def held_out_words(settings, inputs, targets):
    """Return plain words of English validation pages, and the teacher's answers for them."""
    rows = [row for row in inputs.validation.sample(100) if row.language == "en"]
    mentions = [word for row in rows for word in plain_words(row.text, settings.teacher.window)]
    teacher = PromptedTeacher(settings, locate(settings.teacher.model), inputs.validation.scratch)
    answers = teacher.distributions(mentions)[:, targets.vocabulary["id"].to_numpy()].toarray()
    top = top_indices(answers, TOP_WORDS)
    return mentions, Distributions(top, np.take_along_axis(answers, top, 1))


def triples(inputs):
    """Return validation links, each with a link to its article and one to another: by the same anchor, or close by."""
    links = """(
        SELECT *, {'text': text, 'start': spans[span_index + 1].start,
            'end': spans[span_index + 1]."end"} AS mention
        FROM links JOIN (SELECT id, text, spans FROM numbered) USING (id)
        QUALIFY row_number() OVER (PARTITION BY item, anchor ORDER BY draw, id) <= 2
    )"""
    rivals = {
        "homonyms": "positive.anchor = link.anchor AND rival.anchor = link.anchor",
        "outside the concepts": "NOT link.concept AND positive.anchor != link.anchor AND rival.page = positive.page",
    }
    query = """
        SELECT link.mention, positive.mention AS positive, rival.mention AS rival FROM {0} link, {0} positive, {0} rival
        WHERE positive.item = link.item AND positive.page != link.page AND rival.item != link.item AND {1}
        QUALIFY row_number() OVER (PARTITION BY link.item
            ORDER BY abs(rival.id - positive.id), link.draw, positive.draw) <= 2
        ORDER BY link.draw, positive.draw, rival.draw LIMIT 400
    """
    tables = {name: inputs.validation.query(query.format(links, rival)) for name, rival in rivals.items()}
    return {
        name: [[Mention(**fields) for fields in column.to_pylist()] for column in table]
        for name, table in tables.items()
    }


@torch.inference_mode()
def scores(student, test, plain, hard, benchmarks):
    """Return a student's score on each measure."""

    def states(mentions):
        windows = [around(mention, 120) for mention in mentions]
        return student([Marked(text, [(start, end)]) for text, start, end in windows]).span

    def words(mentions):
        return head_words(student, states(mentions).cpu().numpy())

    encoded = states([*(test.mentions[row] for row in test.sampled), *test.gallery])
    predicted = head_words(student, encoded[: len(test.sampled)].cpu().numpy())
    row = {"overlap": overlap(predicted, test.targets.descriptions, test.right[test.sampled])}
    row["nearest"] = test.nearest(student.heads.vectors(encoded).cpu().numpy()).mean()
    links = [test.mentions[row] for row in test.sampled]
    misleading = words([renamed(link, links[index - 50].anchor) for index, link in enumerate(links)])
    row["other anchor"] = overlap(misleading, test.targets.descriptions, test.right[test.sampled])
    row["plain words"] = overlap(words(plain[0]), plain[1], np.arange(len(plain[0])))
    for name, columns in hard.items():
        link, positive, rival = (student.heads.vectors(states(column)) for column in columns)
        row[f"{name} ({len(link)})"] = ((link * positive).sum(1) > (link * rival).sum(1)).float().mean().item()
    for name, subsets in benchmarks.items():
        figures = score_vectors(lambda spans: [student.heads.vectors(states(spans)).cpu().numpy()], name, subsets, "")
        row[name] = np.mean([figure["value"] for figure in figures])
    probes = load_probes()
    wording = Wording(test.targets.vocabulary)
    sides = (wording.top(words([getattr(probe, side) for probe in probes]), TOP_WORDS) for side in ("first", "second"))
    shared = [len(dict(first).keys() & dict(second).keys()) for first, second in zip(*sides, strict=True)]
    return row | {"probes": np.mean([probe.passes(count) for probe, count in zip(probes, shared, strict=True)])}


def main():
    """Train and score each variant."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "senses", "runs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    arguments = parser.parse_args()
    settings = load_settings(arguments.config)
    device = pick_device()
    benchmarks = {"coarsewsd-20": read_benchmark("coarsewsd-20", next(arguments.senses.glob("coarsewsd*")))}
    for kind, names in SETS.items():
        sets = read_benchmark(kind, arguments.senses / kind)
        benchmarks[kind] = {name: Pairs(*(part[:PAIRS] for part in vars(sets[name]).values())) for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        artifacts = ExperimentArtifacts(settings, settings.published)
        artifacts.pool().build()
        inputs = artifacts.inputs(Path(scratch))
        test = LinkTest(inputs.validation.sample(100, True), inputs.training, Targets.load(inputs.descriptions))
        plain = held_out_words(settings, inputs, test.targets)
        hard = triples(inputs)
        for name in arguments.only:
            if not (folder := arguments.runs / name).exists():
                recipe = settings.training.model_copy(
                    update={"steps": arguments.steps, "validations": 1} | VARIANTS[name]
                )
                track = partial(tracker, settings, settings.published, name, recipe.model_dump())
                checkpoint = Path(scratch, name)
                Experiment(inputs, locate(recipe.backbone), recipe).write_student(folder, checkpoint, 1, track)
            row = scores(Student.load(folder, device, pick_precision("auto", device)), test, plain, hard, benchmarks)
            print(f"{name:22}", *(f"{measure} {value:.3f}" for measure, value in row.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
