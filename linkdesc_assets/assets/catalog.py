"""The assets: what each holds, and which need a GPU. `stages/graph.py` has their inputs and their code."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from linkdesc_assets.assets.common import STAGES, asset
from linkdesc_assets.assets.gpu_steps import gpu_asset
from linkdesc_assets.assets.metadata import link_to
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.tracked import track_answers, track_results


def _links(track: Callable[[Settings], dict[str, str]]) -> Callable[[Settings], dict[str, Any]]:
    return lambda settings: {name: link_to(run) for name, run in track(settings).items()}


ASSETS: list[dg.AssetsDefinition] = [
    asset("dumps", "sources", "A language's page dump, verified against its checksums, and which snapshot it is."),
    asset(
        "sitelinks",
        "sources",
        "The Wikidata item of every Wikipedia page. It covers all languages, so adding one does not read it again.",
    ),
    asset(
        "articles",
        "text",
        "Prose paragraphs, link spans and redirects. It knows no model, so changing one parses nothing again.",
    ),
    asset("title_map", "text", "Title or redirect → Wikidata item → English title."),
    asset("concepts", "text", "The English articles most linked across all languages: those that the model can name."),
    gpu_asset(
        "teacher_features",
        "descriptions",
        "The teacher's answers for a sample of each concept's English mentions: costly, so cached by mention.",
    ),
    asset(
        "article_descriptions",
        "descriptions",
        "Each concept's weighted English words: the mean and deviation over its mentions, with their vocabulary.",
    ),
    asset(
        "train_dataset",
        "datasets",
        "Sentences with their links as labelled character spans, so that any backbone can learn from them.",
    ),
    asset(
        "valid_dataset",
        "datasets",
        "Held-out pages that pick checkpoints and thresholds. A page and its translations share a split.",
    ),
    asset("test_dataset", "datasets", "Held-out pages on which models are scored."),
    gpu_asset(
        "trained_model",
        "model",
        "One student for each experiment in the settings, with the articles that it can name and its thresholds.",
    ),
    gpu_asset(
        "evaluation_report",
        "model",
        "Scores on test pages beside the baselines, as JSON and as one self-contained HTML page.",
        _links(track_results),
    ),
    gpu_asset(
        "published_model",
        "model",
        "The model that commands load. A new one must pass its checks, and link about as well as the one before it.",
    ),
]
if "pmi_descriptions" in STAGES:
    text = "For each English page, the tokens that most set it apart from the corpus: targets that need no teacher."
    ASSETS.append(asset("pmi_descriptions", "descriptions", text))
if "sentence_pairs" in STAGES:
    text = "Translated sentences with their nouns aligned, and the teacher's answers for the English nouns."
    ASSETS.append(gpu_asset("sentence_pairs", "descriptions", text))
if "qa_examples" in STAGES:
    ASSETS += [
        asset("qa_examples", "reader", "Questions with their pages, candidates and answers, split by question."),
        gpu_asset("qa_model", "reader", "Each model of the ensemble: which passage answers, and which of its words."),
        gpu_asset(
            "qa_thresholds",
            "reader",
            "The reader that `linkdesc ask` loads: its models, and the two thresholds that do best on validation.",
        ),
        gpu_asset(
            "qa_report",
            "reader",
            "The official and Kaggle's F1 on test questions, as JSON and as a page, and Kaggle's submission file.",
            _links(track_answers),
        ),
    ]
