"""The asset graph, from the dumps to the published model. It is declared here alone: `linkdesc status` follows it too.

An asset with one small artifact is one step. The others run `in_steps`, one for each language, experiment or shard
that is out of date, and their parameters are their dependencies. `catalog.py` adds what the settings decide: the list
of languages, the optional assets, and the code versions.
"""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from linkdesc_assets.assets.checks import checks_on
from linkdesc_assets.assets.options import BY_LANGUAGE, ENGLISH, ONE_STEP, WHOLE
from linkdesc_assets.assets.project import ProjectResource
from linkdesc_assets.assets.steps import in_steps, materialize


@dg.graph_asset(group_name="sources", check_specs=checks_on("dumps"), **BY_LANGUAGE)
def dumps() -> Any:
    """A language's page dump, verified against its checksums, and which snapshot it is."""
    return in_steps("dumps")


@dg.graph_asset(group_name="sources", check_specs=checks_on("sitelinks"), **WHOLE)
def sitelinks() -> Any:
    """The Wikidata item of every Wikipedia page. It covers all languages, so adding one does not read it again."""
    return in_steps("sitelinks")


@dg.graph_asset(group_name="text", check_specs=checks_on("articles"), **BY_LANGUAGE)
def articles(dumps: Any) -> Any:
    """Prose paragraphs, link spans and redirects. It knows no model, so changing one parses nothing again."""
    return in_steps("articles", dumps)


@dg.graph_asset(group_name="text", check_specs=checks_on("title_map"), **BY_LANGUAGE)
def title_map(articles: Any, sitelinks: Any) -> Any:
    """Each title or redirect, with the Wikidata item and the English title that it leads to."""
    return in_steps("title_map", articles, sitelinks)


@dg.asset(deps=[articles, title_map], group_name="text", check_specs=checks_on("concepts"), **ONE_STEP)
def concepts(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> dg.MaterializeResult:
    """The English articles most linked across all languages: those that the model can name."""
    return materialize(context, linkdesc)


@dg.graph_asset(group_name="datasets", check_specs=checks_on("train_dataset"), **BY_LANGUAGE)
def train_dataset(articles: Any, title_map: Any, concepts: Any) -> Any:
    """Sentences with their links as labelled character spans, so that any backbone can learn from them."""
    return in_steps("train_dataset", articles, title_map, concepts)


@dg.graph_asset(group_name="datasets", check_specs=checks_on("valid_dataset"), **BY_LANGUAGE)
def valid_dataset(articles: Any, title_map: Any, concepts: Any) -> Any:
    """Held-out pages that pick checkpoints and thresholds. A page and its translations share a split."""
    return in_steps("valid_dataset", articles, title_map, concepts)


@dg.graph_asset(group_name="datasets", check_specs=checks_on("test_dataset"), **BY_LANGUAGE)
def test_dataset(articles: Any, title_map: Any, concepts: Any) -> Any:
    """Held-out pages on which models are scored."""
    return in_steps("test_dataset", articles, title_map, concepts)


@dg.graph_asset(
    ins={"articles": dg.AssetIn(partition_mapping=ENGLISH), "title_map": dg.AssetIn(partition_mapping=ENGLISH)},
    group_name="descriptions",
    check_specs=checks_on("teacher_features"),
    **WHOLE,
)
def teacher_features(articles: Any, title_map: Any, concepts: Any) -> Any:
    """The teacher's answers for a sample of each concept's English mentions. They are costly, so each is cached."""
    return in_steps("teacher_features", articles, title_map, concepts)


@dg.asset(deps=[teacher_features], group_name="descriptions", check_specs=checks_on("article_descriptions"), **ONE_STEP)
def article_descriptions(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> dg.MaterializeResult:
    """Each concept's weighted English words: the mean and deviation over its mentions, with their vocabulary."""
    return materialize(context, linkdesc)


@dg.asset(
    deps=[
        *(teacher_features, concepts),
        *(dg.AssetDep(articles, partition_mapping=ENGLISH), dg.AssetDep(title_map, partition_mapping=ENGLISH)),
    ],
    group_name="descriptions",
    check_specs=checks_on("sense_descriptions"),
    **ONE_STEP,
)
def sense_descriptions(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> dg.MaterializeResult:
    """WordNet's senses with their words and kinds, and each concept's senses, from the teacher and from its page."""
    return materialize(context, linkdesc)


@dg.asset(
    deps=[dg.AssetDep(articles, partition_mapping=ENGLISH), dg.AssetDep(title_map, partition_mapping=ENGLISH)],
    group_name="descriptions",
    check_specs=checks_on("pmi_descriptions"),
    **ONE_STEP,
)
def pmi_descriptions(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> dg.MaterializeResult:
    """For each English page, the tokens that most set it apart from the corpus: targets that need no teacher."""
    return materialize(context, linkdesc)


@dg.graph_asset(group_name="descriptions", check_specs=checks_on("sentence_pairs"), **BY_LANGUAGE)
def sentence_pairs() -> Any:
    """Translated sentences with their nouns aligned, and the teacher's answers for the English nouns."""
    return in_steps("sentence_pairs")


def trained_model_on(optional: Sequence[str]) -> dg.AssetsDefinition:
    """Return the asset `trained_model`, which also depends on these optional assets of targets."""

    @dg.graph_asset(
        ins={name: dg.AssetIn() for name in optional},
        config=dg.ConfigMapping(
            lambda config: {"trained_model_plan": {"config": {"only": config["experiment"]}}},
            {"experiment": dg.Field(str, default_value="", description="Train only the experiment of this name.")},
        ),
        group_name="model",
        check_specs=checks_on("trained_model"),
        **WHOLE,
    )
    def trained_model(
        train_dataset: Any, valid_dataset: Any, title_map: Any, concepts: Any, article_descriptions: Any, **targets: Any
    ) -> Any:
        """One student for each experiment in the settings, with the articles that it can name and its thresholds."""
        data = (train_dataset, valid_dataset, title_map, concepts)
        return in_steps("trained_model", *data, article_descriptions, *targets.values())

    return trained_model


@dg.graph_asset(group_name="model", **WHOLE)
def evaluation_report(trained_model: Any, valid_dataset: Any, test_dataset: Any) -> Any:
    """The gate's verdict from validation pages, and scores on test pages and benchmarks, as JSON and as one page."""
    return in_steps("evaluation_report", trained_model, valid_dataset, test_dataset)


@dg.graph_asset(group_name="model", check_specs=checks_on("published_model"), **WHOLE)
def published_model(evaluation_report: Any) -> Any:
    """The model that commands load. A new one needs the report's approval: it does about as well as the best so far."""
    return in_steps("published_model", evaluation_report)


@dg.asset(group_name="reader", check_specs=checks_on("qa_examples"), **ONE_STEP)
def qa_examples(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> dg.MaterializeResult:
    """Questions with their pages, candidates and answers, split by question."""
    return materialize(context, linkdesc)


@dg.graph_asset(group_name="reader", **WHOLE)
def qa_model(qa_examples: Any) -> Any:
    """Each model of the ensemble, which tells the passage that answers a question, and the words in it that do."""
    return in_steps("qa_model", qa_examples)


@dg.graph_asset(group_name="reader", **WHOLE)
def qa_thresholds(qa_model: Any) -> Any:
    """The reader that `linkdesc ask` loads: its models, and the two thresholds that do best on validation."""
    return in_steps("qa_thresholds", qa_model)


@dg.graph_asset(group_name="reader", **WHOLE)
def qa_report(qa_thresholds: Any) -> Any:
    """The official and Kaggle's F1 on test questions, as JSON and as a page, and Kaggle's submission file."""
    return in_steps("qa_report", qa_thresholds)
