"""The command line. Each command imports what it needs, so that the others start fast."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.presets import PRESETS, starter

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _remember_config(context: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value:
        context.meta["config"] = value


def _config() -> Path:
    from linkdesc_assets.settings import settings_file

    return settings_file(click.get_current_context().meta.get("config"))


def _settings() -> Any:
    from linkdesc_assets.settings import load_settings

    return load_settings(_config())


config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_remember_config,
    expose_value=False,
    help="The settings file.  [default: $LINKDESC_CONFIG or linkdesc.toml]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
model_option = click.option("--model", type=Path, metavar="DIR", help="A model's folder.  [default: the published one]")


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    source = click.option("--input", "source", metavar="FILE", help="Read lines from a file, or - for standard input.")
    language = click.option("--language", default="", metavar="L", help="The texts' language code: an optional hint.")
    return source(model_option(language(json_option(config_option(command)))))


def _describer(model: Path | None) -> Any:
    from linkdesc_assets.stages.layout import path_of

    folder = model or path_of(_settings(), "published_model")
    if not folder.exists():
        raise LinkdescError(f"no model at {folder}: run `linkdesc build`, or name one with --model")
    from linkdesc_assets import Describer

    return Describer.load(folder)


@click.group()
@config_option
def commands() -> None:
    """Say what a word means where it stands, in any language."""


@commands.command()
@click.option("--preset", type=click.Choice(list(PRESETS), case_sensitive=False), default="cpu", show_default=True)
@config_option
def init(preset: str) -> None:
    """Write a commented settings file."""
    if (path := _config()).exists():
        raise LinkdescError(f"{path} already exists: edit it, or remove it first")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(starter(preset), "utf-8")
    click.echo(f"Wrote {path}. Next: linkdesc build", err=True)


@commands.command()
@click.option("--language", "languages", multiple=True, metavar="L", help="Read only this language's dump again.")
@click.option("--until", metavar="ASSET", help="Build only this asset and what it needs.")
@json_option
@config_option
def build(languages: tuple[str, ...], until: str | None, as_json: bool) -> None:
    """Build whatever is out of date, from the dumps to the published model."""
    settings = _settings()
    from linkdesc_assets.assets import running
    from linkdesc_assets.stages.layout import path_of

    assets, failure = running.build(settings, _config(), [language.lower() for language in languages], until)
    for report in sorted({"evaluation_report", "qa_report"} & assets.keys()):
        click.echo(f"Report: {path_of(settings, report) / 'report.html'}", err=True)
    if as_json:
        click.echo(json.dumps({"assets": assets} | ({"failure": failure} if failure else {})))
    if failure:
        raise LinkdescError(failure)


@commands.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@config_option
def ui(port: int) -> None:
    """Serve the Dagster UI and its daemon on 127.0.0.1."""
    settings = _settings()
    from linkdesc_assets.assets import serving

    sys.exit(serving.serve_ui(settings, _config(), port))


@commands.command()
@click.option("--gpu", is_flag=True, help="Take the GPU steps, and no others.")
@config_option
def worker(gpu: bool) -> None:
    """Run steps for builds that use the Celery executor."""
    settings = _settings()
    from linkdesc_assets.assets import serving

    serving.serve_steps(settings, _config(), gpu)


@commands.command()
@json_option
@config_option
def status(as_json: bool) -> None:
    """Show what is built, from which snapshot, what is out of date, and the disk used."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    from linkdesc_assets.stages.status import status, status_text

    found = status(_settings())
    click.echo(json.dumps(found) if as_json else status_text(found))


@commands.command()
@config_option
def rollback() -> None:
    """Restore the previous model. No build publishes the rejected one again."""
    from linkdesc_assets.stages import publishing
    from linkdesc_assets.stages.status import model_text

    restored = publishing.rollback(_settings())
    click.echo(f"Restored {model_text(restored.info)}. A second rollback undoes this.", err=True)


@commands.command()
@click.argument("names", nargs=-1, type=click.Choice(["unused", "teacher_cache", "previous_model", "published_model"]))
@click.option("--dry-run", is_flag=True, help="List what would go, and delete nothing.")
@config_option
def prune(names: tuple[str, ...], dry_run: bool) -> None:
    """Delete superseded snapshots and checkpoints, and whatever else is named.

    "unused" is what was built for languages and experiments that the settings no longer have.
    """
    os.environ["HF_HUB_OFFLINE"] = "1"
    from linkdesc_assets.stages.pruning import prune
    from linkdesc_assets.stages.status import size_text

    freed = prune(_settings(), names, dry_run)
    for path, size in freed.items():
        click.echo(f"{size_text(size):>9}  {path}")
    click.echo(f"{'Would free' if dry_run else 'Freed'} {size_text(sum(freed.values()))}.", err=True)


@commands.command()
@click.argument("dump", type=FILE)
@click.option("--workers", type=click.IntRange(1), help="Processes.  [default: one a core]")
@click.option("--language", metavar="L", help="The wiki's language.  [default: what the dump says]")
def extract(dump: Path, workers: int | None, language: str | None) -> None:
    """Print a dump's articles as JSON lines: title, text and links."""
    from linkdesc_assets.cores import cores
    from linkdesc_assets.wiki.extract import extract

    counts = extract(dump, sys.stdout.buffer, language=language, workers=workers or cores())
    dropped = "".join(f"; {count:,} dropped ({reason})" for reason, count in counts["dropped"].items())
    click.echo(f"{counts['articles']:,} articles{dropped}", err=True)


@commands.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--words", type=click.IntRange(1), default=10, show_default=True, help="Words in a description.")
@reading_options
def describe(
    texts: tuple[str, ...], words: int, source: str | None, model: Path | None, language: str, as_json: bool
) -> None:
    """Describe each [[marked]] span and name its article. With no marks, find the mentions."""
    from linkdesc_assets import lines, printing

    bursts = lines.texts_to_describe(texts, source)
    described = partial(_describer(model).describe_stream, language=language, words=words)
    printing.print_descriptions(printing.answered(bursts, described), as_json)


@commands.command()
@click.argument("texts", nargs=-1, metavar="[A B]")
@reading_options
def compare(texts: tuple[str, ...], source: str | None, model: Path | None, language: str, as_json: bool) -> None:
    """Say whether two [[marked]] spans mean the same. In a file, a tab separates the two texts."""
    from linkdesc_assets import lines, printing

    bursts = lines.pairs_to_compare(texts, source)
    printing.print_comparisons(bursts, _describer(model), language, as_json)


@commands.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--senses", "count", type=click.IntRange(1), help="How many senses.  [default: chosen from the texts]")
@reading_options
def senses(
    texts: tuple[str, ...], count: int | None, source: str | None, model: Path | None, language: str, as_json: bool
) -> None:
    """Group texts, each with one [[marked]] span, by that span's meaning."""
    from linkdesc_assets import lines, printing

    mentions = lines.mentions_of(texts, source)
    grouped = _describer(model).senses(list(filter(None, mentions)), senses=count, language=language)
    printing.print_senses(mentions, grouped, as_json)


@commands.command()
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
    from linkdesc_assets import lines, printing
    from linkdesc_assets.spans import checked
    from linkdesc_assets.stages.layout import path_of
    from linkdesc_assets.wiki.lookup import article_text

    if (question or page or article) if source else not (question and question.strip() and bool(page) != bool(article)):
        raise LinkdescError("give a question with either --page FILE or --article TITLE, or else only --input FILE")
    if source:
        bursts = lines.questions_of(source)
    else:
        question, title = checked(str(question), "the question"), checked(article or "", "the article's title")
        text = lines.page_of(page) if page else article_text(path_of(_settings(), "articles", "en"), title)
        bursts = iter([iter([(question, text)])])
    if not (folder := model or path_of(_settings(), "qa_thresholds")).exists():
        raise LinkdescError(f"no reader at {folder}: run `linkdesc build` with a [qa] table in the settings")
    from linkdesc_assets import Answerer

    published = _config().exists() and path_of(_settings(), "published_model").exists()
    answerer = Answerer.load(folder, describer=_describer(None) if published else None)
    printing.print_answers(printing.answered(bursts, answerer.ask_stream), as_json, bool(source))


@commands.command("add-concept")
@click.argument("title")
@click.option(
    "--input", "source", required=True, metavar="FILE", help="Sentences that each [[mark]] one mention, or -."
)
@config_option
def add_concept(title: str, source: str) -> None:
    """Teach the published model an article, with no retraining. Later builds keep it."""
    from linkdesc_assets import lines
    from linkdesc_assets.stages import publishing

    settings = _settings()
    mentions = list(filter(None, lines.mentions_of((), source)))
    added = publishing.add_concept(settings, title, mentions)
    click.echo(f"Added {added}. Its sentences are kept in {settings.added_concepts}.", err=True)


@commands.command()
@click.argument("benchmark", type=click.Choice(["am2ico", "mcl-wic", "coarsewsd-20", "nif"], case_sensitive=False))
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@model_option
@json_option
@config_option
def evaluate(benchmark: str, path: Path, model: Path | None, as_json: bool) -> None:
    """Score the model on a public benchmark's file, folder or archive."""
    from linkdesc_assets import printing
    from linkdesc_assets.evaluation.benchmark_files import read_benchmark

    subsets = read_benchmark(benchmark, path)
    from linkdesc_assets.evaluation.benchmarks import score_model

    printing.print_figures(score_model(_describer(model), benchmark, subsets), as_json)


def main() -> None:
    """A user's mistake gets one line on standard error, and no traceback."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(commands(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        click.echo(f"linkdesc: {' '.join(error.format_message().split())}", err=True)
        sys.exit(error.exit_code)
    except (LinkdescError, OSError) as error:
        sys.exit(f"linkdesc: {error}")
    except UnicodeEncodeError as error:  # the system passes an argument's or a path's stray bytes as surrogates
        sys.exit(f"linkdesc: {error.object[:200]!r} is not valid {error.encoding.upper()}")
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
