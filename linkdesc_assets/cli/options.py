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
model_option = click.option("--model", type=Path, metavar="DIR", help="A model's folder.  [default: the published one]")


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of the commands that read texts with a model."""
    source = click.option("--input", "source", metavar="FILE", help="Read lines from a file, or - for standard input.")
    language = click.option("--language", default="", metavar="L", help="The texts' language code: an optional hint.")
    return source(model_option(language(json_option(config_option(command)))))


def load_describer(model: Path | None) -> Any:
    """Return the model in this folder, or else the published one."""
    from linkdesc_assets.stages.layout import path_of

    folder = model or path_of(chosen_settings(), "published_model")
    if not folder.exists():
        raise LinkdescError(f"no model at {folder}: run `linkdesc build`, or name one with --model")
    from linkdesc_assets import Describer

    return Describer.load(folder)
