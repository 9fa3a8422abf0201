"""The commands that use a model."""

from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import click

from linkdesc_assets.cli.options import (
    chosen_model,
    chosen_settings,
    config_option,
    config_path,
    json_option,
    load_describer,
    model_option,
    reading_options,
    table_options,
)
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings.benchmarks import BENCHMARKS


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--words", type=click.IntRange(1), default=10, show_default=True, help="Words in a description.")
@click.option("--no-marks", is_flag=True, help="Find the mentions, and take [[ ]] as plain text.")
@click.option(
    "--min-score", type=click.FloatRange(0, 1), help="Name an article from this score.  [default: the model's]"
)
@click.option(
    "--candidates", type=click.IntRange(0), default=0, metavar="N", help="Also show the N likeliest articles."
)
@table_options
@reading_options
def describe(
    texts: tuple[str, ...],
    no_marks: bool,
    source: str | None,
    column: str | None,
    output: Path | None,
    model: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Describe each [[marked]] span and name its article. With no marks, find the mentions."""
    from linkdesc_assets.cli import inputs, printing

    if table := inputs.table_of(texts, source, column, output, as_json):
        table.describe(load_describer(model), not no_marks, **options)
        return
    bursts = inputs.texts_to_describe(texts, source, not no_marks)
    described = partial(load_describer(model).describe_stream, **options)
    printing.print_descriptions(printing.answered(bursts, described), as_json)


@click.command()
@click.argument("texts", nargs=-1, metavar="[A B]")
@reading_options
def compare(texts: tuple[str, ...], source: str | None, model: str | None, language: str, as_json: bool) -> None:
    """Say whether two [[marked]] spans mean the same. In a file, a tab separates the two texts."""
    from linkdesc_assets.cli import inputs, printing

    bursts = inputs.pairs_to_compare(texts, source)
    printing.print_comparisons(bursts, load_describer(model), language, as_json)


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--senses", "count", type=click.IntRange(1), help="How many senses.  [default: chosen from the texts]")
@table_options
@reading_options
def senses(
    texts: tuple[str, ...],
    count: int | None,
    source: str | None,
    column: str | None,
    output: Path | None,
    model: str | None,
    language: str,
    as_json: bool,
) -> None:
    """Group texts, each with one [[marked]] span, by that span's meaning."""
    from linkdesc_assets.cli import inputs, printing

    if table := inputs.table_of(texts, source, column, output, as_json):
        table.senses(load_describer(model), senses=count, language=language)
        return
    mentions = inputs.mentions_of(texts, source)
    grouped = load_describer(model).senses(list(filter(None, mentions)), senses=count, language=language)
    printing.print_senses(mentions, grouped, as_json)


@click.command()
@click.argument("question", required=False)
@click.option(
    "--page", metavar="FILE", help="A text in which blank lines separate paragraphs, or - for standard input."
)
@click.option("--article", metavar="TITLE", help="A built English article.")
@click.option("--input", "source", metavar="FILE", help='Read JSON lines of "question" and "page" from a file, or -.')
@click.option("--model", type=Path, metavar="DIR", help="A reader's folder.  [default: the built one]")
@json_option
@config_option
def ask(
    question: str | None, page: str | None, article: str | None, source: str | None, model: Path | None, as_json: bool
) -> None:
    """Answer a question from a page, or say that the page holds no answer."""
    from linkdesc_assets.cli import inputs, printing
    from linkdesc_assets.stages.layout import path_of
    from linkdesc_assets.text.spans import checked
    from linkdesc_assets.wiki.lookup import article_text

    if (question or page or article) if source else not (question and question.strip() and bool(page) != bool(article)):
        raise LinkdescError("give a question with either --page FILE or --article TITLE, or else only --input FILE")
    if source:
        bursts = inputs.questions_of(source)
    else:
        question, title = checked(str(question), "the question"), checked(article or "", "the article's title")
        text = inputs.page_of(page) if page else article_text(path_of(chosen_settings(), "articles", "en"), title)
        bursts = iter([iter([(question, text)])])
    if not (folder := model or path_of(chosen_settings(), "qa_thresholds")).exists():
        raise LinkdescError(f"no reader at {folder}: run `linkdesc build` with a [qa] table in the settings")
    from linkdesc_assets import Answerer

    published = config_path().exists() and path_of(chosen_settings(), "published_model").exists()
    answerer = Answerer.load(folder, describer=load_describer(None) if published else None)
    printing.print_answers(printing.answered(bursts, answerer.ask_stream), as_json, bool(source))


@click.command()
@click.argument("benchmark", type=click.Choice(BENCHMARKS, case_sensitive=False))
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--teacher", is_flag=True, help="Also score the prompted teacher of the settings.")
@model_option
@json_option
@config_option
def evaluate(benchmark: str, path: Path, teacher: bool, model: str | None, as_json: bool) -> None:
    """Score the model on a public benchmark's file, folder or archive."""
    from linkdesc_assets.cli import printing
    from linkdesc_assets.evaluation.benchmark_files import read_benchmark
    from linkdesc_assets.evaluation.benchmarks import score_anchors, score_constant, score_model, score_teacher

    subsets = read_benchmark(benchmark, path)
    settings = chosen_settings() if teacher else None
    describer = load_describer(model)
    figures = score_model(describer, benchmark, subsets) + score_anchors(describer, benchmark, subsets)
    if settings:
        from linkdesc_assets.evaluation.baselines import PromptedTeacher
        from linkdesc_assets.model.pretrained import locate

        prompted = PromptedTeacher(settings, locate(settings.teacher.model), Path(gettempdir()))
        figures += score_teacher(prompted, benchmark, subsets)
    printing.print_figures(figures + score_constant(benchmark, subsets), as_json)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs a key in $LINKDESC_API_KEY.")
@model_option
@click.option(
    "--reader", type=Path, metavar="DIR", help="A reader's folder.  [default: the built one, with no --model]"
)
@config_option
def serve(port: int, host: str, model: str | None, reader: Path | None) -> None:
    """Serve the model over HTTP, with a page to try it on."""
    from linkdesc_assets.stages.layout import path_of

    chosen, articles = chosen_model(model), None
    if reader and not reader.exists():
        raise LinkdescError(f"no reader at {reader}")
    if not model:
        settings = chosen_settings()
        reader, articles = reader or path_of(settings, "qa_thresholds"), path_of(settings, "articles", "en")
    from linkdesc_assets.serving import api
    from linkdesc_assets.serving.models import Models

    api.serve(partial(Models, chosen, reader, articles), host, port)
