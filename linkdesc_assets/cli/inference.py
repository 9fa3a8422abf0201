"""The commands that use a model."""

from functools import partial
from pathlib import Path
from tempfile import gettempdir

import click

from linkdesc_assets.cli.options import (
    chosen_settings,
    config_option,
    config_path,
    json_option,
    load_describer,
    model_option,
    reading_options,
)
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings.benchmarks import BENCHMARKS


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--words", type=click.IntRange(1), default=10, show_default=True, help="Words in a description.")
@reading_options
def describe(
    texts: tuple[str, ...], words: int, source: str | None, model: Path | None, language: str, as_json: bool
) -> None:
    """Describe each [[marked]] span and name its article. With no marks, find the mentions."""
    from linkdesc_assets.cli import inputs, printing

    bursts = inputs.texts_to_describe(texts, source)
    described = partial(load_describer(model).describe_stream, language=language, words=words)
    printing.print_descriptions(printing.answered(bursts, described), as_json)


@click.command()
@click.argument("texts", nargs=-1, metavar="[A B]")
@reading_options
def compare(texts: tuple[str, ...], source: str | None, model: Path | None, language: str, as_json: bool) -> None:
    """Say whether two [[marked]] spans mean the same. In a file, a tab separates the two texts."""
    from linkdesc_assets.cli import inputs, printing

    bursts = inputs.pairs_to_compare(texts, source)
    printing.print_comparisons(bursts, load_describer(model), language, as_json)


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--senses", "count", type=click.IntRange(1), help="How many senses.  [default: chosen from the texts]")
@reading_options
def senses(
    texts: tuple[str, ...], count: int | None, source: str | None, model: Path | None, language: str, as_json: bool
) -> None:
    """Group texts, each with one [[marked]] span, by that span's meaning."""
    from linkdesc_assets.cli import inputs, printing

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
def evaluate(benchmark: str, path: Path, teacher: bool, model: Path | None, as_json: bool) -> None:
    """Score the model on a public benchmark's file, folder or archive."""
    from linkdesc_assets.cli import printing
    from linkdesc_assets.evaluation.benchmark_files import read_benchmark
    from linkdesc_assets.evaluation.benchmarks import score_constant, score_model, score_teacher

    subsets = read_benchmark(benchmark, path)
    settings = chosen_settings() if teacher else None
    figures = score_model(load_describer(model), benchmark, subsets)
    if settings:
        from linkdesc_assets.evaluation.baselines import PromptedTeacher
        from linkdesc_assets.model.pretrained import locate

        prompted = PromptedTeacher(settings, locate(settings.teacher.model), Path(gettempdir()))
        figures += score_teacher(prompted, benchmark, subsets)
    printing.print_figures(figures + score_constant(benchmark, subsets), as_json)
