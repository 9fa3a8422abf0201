"""The commands that build and keep a project."""

import json
import os
import sys
from pathlib import Path

import click

from linkdesc_assets.cli.options import (
    FILE,
    chosen_settings,
    config_option,
    config_path,
    json_option,
)
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings.presets import PRESETS, starter


@click.command()
@click.option("--preset", type=click.Choice(list(PRESETS), case_sensitive=False), default="cpu", show_default=True)
@config_option
def init(preset: str) -> None:
    """Write a commented settings file."""
    if (path := config_path()).exists():
        raise LinkdescError(f"{path} already exists: edit it, or remove it first")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(starter(preset), "utf-8")
    click.echo(f"Wrote {path}. Next: linkdesc build", err=True)


@click.command()
@click.option("--language", "languages", multiple=True, metavar="L", help="Read only this language's dump again.")
@click.option("--until", metavar="ASSET", help="Build only this asset and what it needs.")
@json_option
@config_option
def build(languages: tuple[str, ...], until: str | None, as_json: bool) -> None:
    """Build whatever is out of date, from the dumps to the published model."""
    settings = chosen_settings()
    from linkdesc_assets.assets import running
    from linkdesc_assets.assets.catalog import load_project
    from linkdesc_assets.stages.layout import path_of

    assets, failure = running.build(load_project(config_path()), [language.lower() for language in languages], until)
    for report in sorted({"evaluation_report", "qa_report"} & assets.keys()):
        click.echo(f"Report: {path_of(settings, report) / 'report.html'}", err=True)
    if as_json:
        click.echo(json.dumps({"assets": assets} | ({"failure": failure} if failure else {})))
    if failure:
        raise LinkdescError(failure)


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@config_option
def ui(port: int) -> None:
    """Serve the Dagster UI and its daemon on 127.0.0.1."""
    settings = chosen_settings()
    from linkdesc_assets.assets.ui import serve_ui

    sys.exit(serve_ui(settings, config_path(), port))


@click.command()
@click.option("--gpu", is_flag=True, help="Take the GPU steps, and no others.")
@config_option
def worker(gpu: bool) -> None:
    """Run steps for builds that use the Celery executor."""
    settings = chosen_settings()
    from linkdesc_assets.assets.executor import cluster
    from linkdesc_assets.assets.instance import enter

    enter(settings, config_path())
    cluster().serve(gpu, settings.execution.gpus if gpu else 1)


@click.command()
@json_option
@config_option
def status(as_json: bool) -> None:
    """Show what is built, from which snapshot, what is out of date, and the disk used."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    from linkdesc_assets.assets.catalog import load_project
    from linkdesc_assets.stages.status import status, status_text

    project = load_project(config_path())
    found = status(project.settings, project.nodes)
    click.echo(json.dumps(found) if as_json else status_text(found))


@click.command()
@config_option
def rollback() -> None:
    """Restore the previous model. No build publishes the rejected one again."""
    from linkdesc_assets.stages import publishing
    from linkdesc_assets.stages.status import model_text

    restored = publishing.rollback(chosen_settings())
    click.echo(f"Restored {model_text(restored.info)}. A second rollback undoes this.", err=True)
    _tell_dagster("linkdesc rollback")


def _tell_dagster(command: str) -> None:
    from linkdesc_assets.assets.catalog import load_project
    from linkdesc_assets.assets.history import report_publication

    try:
        report_publication(load_project(config_path()), command)
    except Exception as error:  # the command has worked, and running it again would undo a rollback
        cause = " ".join(str(getattr(error, "orig", error)).split())
        click.echo(f"warning: the Dagster UI shows this only after the next build: {cause}", err=True)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(["unused", "teacher_cache", "previous_model", "published_model"]))
@click.option("--dry-run", is_flag=True, help="List what would go, and delete nothing.")
@config_option
def prune(names: tuple[str, ...], dry_run: bool) -> None:
    """Delete superseded snapshots and checkpoints, and whatever else is named.

    "unused" is what was built for languages and experiments that the settings no longer have.
    """
    os.environ["HF_HUB_OFFLINE"] = "1"
    from linkdesc_assets.stages.disk import size_text
    from linkdesc_assets.stages.pruning import prune

    freed = prune(chosen_settings(), names, dry_run)
    for path, size in freed.items():
        click.echo(f"{size_text(size):>9}  {path}")
    click.echo(f"{'Would free' if dry_run else 'Freed'} {size_text(sum(freed.values()))}.", err=True)


@click.command()
@click.argument("dump", type=FILE)
@click.option("--workers", type=click.IntRange(1), help="Processes.  [default: one a core]")
@click.option("--language", metavar="L", help="The wiki's language.  [default: what the dump says]")
def extract(dump: Path, workers: int | None, language: str | None) -> None:
    """Print a dump's articles as JSON lines: title, text and links."""
    from linkdesc_assets.runtime.cores import cores
    from linkdesc_assets.wiki.extract import extract

    counts = extract(dump, sys.stdout.buffer, language=language, workers=workers or cores())
    dropped = "".join(f"; {count:,} dropped ({reason})" for reason, count in counts["dropped"].items())
    click.echo(f"{counts['articles']:,} articles{dropped}", err=True)


@click.command("add-concept")
@click.argument("title")
@click.option(
    "--input", "source", required=True, metavar="FILE", help="Sentences that each [[mark]] one mention, or -."
)
@config_option
def add_concept(title: str, source: str) -> None:
    """Teach the published model an article, with no retraining. Later builds keep it."""
    from linkdesc_assets.cli import inputs
    from linkdesc_assets.stages import publishing

    settings = chosen_settings()
    mentions = list(filter(None, inputs.mentions_of((), source)))
    added = publishing.add_concept(settings, title, mentions)
    click.echo(f"Added {added}. Its sentences are kept in {settings.added_concepts}.", err=True)
    _tell_dagster("linkdesc add-concept")


@click.command("add-entities")
@click.argument("table", type=FILE)
@click.option("--model", type=Path, metavar="DIR", help="A model's folder to change.  [default: the project's model]")
@config_option
def add_entities(table: Path, model: Path | None) -> None:
    """Teach a model your own entities, from a table of name and, optionally, id, aliases, examples and qid."""
    from linkdesc_assets.inference.entity_files import read_entities

    entities = read_entities(table)
    count = f"{len(entities):,} {'entity' if len(entities) == 1 else 'entities'}"
    if model:
        from linkdesc_assets.stages.own_concepts import add_to_folder

        add_to_folder(model, entities)
        click.echo(f"Added {count} to {model}.", err=True)
        return
    from linkdesc_assets.stages import publishing

    settings = chosen_settings()
    publishing.add_concepts(settings, entities)
    click.echo(f"Added {count}. Later builds keep them, from {settings.added_concepts}.", err=True)
    _tell_dagster("linkdesc add-entities")
