"""The options that commands share, and what they load from them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from linkdesc_assets.errors import LinkdescError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _remember_config(context: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value:
        context.meta["config"] = value


def config_path() -> Path:
    """Return the settings file that the command was given, or else the default one."""
    from linkdesc_assets.settings import settings_file

    return settings_file(click.get_current_context().meta.get("config"))


def chosen_settings() -> Any:
    """Return the settings of that file."""
    from linkdesc_assets.settings import load_settings

    return load_settings(config_path())


config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_remember_config,
    expose_value=False,
    help="The settings file.  [default: $LINKDESC_CONFIG or linkdesc.toml]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
model_option = click.option(
    "--model", metavar="DIR", help="A model's folder, or hf://owner/name.  [default: the published one]"
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of the commands that read texts with a model."""
    source = click.option("--input", "source", metavar="FILE", help="Read lines from a file, or - for standard input.")
    language = click.option("--language", default="", metavar="L", help="The texts' language code: an optional hint.")
    return source(model_option(language(json_option(config_option(command)))))


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of the commands that read a table."""
    column = click.option("--column", metavar="NAME", help="The texts' column, when --input is a table.")
    output = click.option(
        "--output", type=Path, metavar="FILE", help="The table to write: .csv, .tsv, .jsonl or .parquet."
    )
    return column(output(command))


def chosen_model(model: str | None) -> Path | str:
    """Return the model that is named, or else the published one's folder."""
    from linkdesc_assets.stages.layout import path_of

    if not (model or (published := path_of(chosen_settings(), "published_model")).exists()):
        raise LinkdescError(f"no model at {published}: run `linkdesc build`, or name one with --model")
    if model and "://" not in model and not Path(model).expanduser().exists():
        raise LinkdescError(
            f"no model at {model}: name a model's folder, or one on the Hugging Face Hub as hf://owner/name"
        )
    return model or published


def load_describer(model: str | None) -> Any:
    """Return the model that is named, or else the published one."""
    chosen = chosen_model(model)
    from linkdesc_assets import Describer

    return Describer.load(chosen)
