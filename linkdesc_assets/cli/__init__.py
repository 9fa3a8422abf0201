"""The command line. Each command imports what it needs, so that the others start fast."""

import sys

import click

from linkdesc_assets.cli import inference, pipeline
from linkdesc_assets.cli.options import config_option
from linkdesc_assets.errors import LinkdescError


@click.group()
@config_option
def commands() -> None:
    """Say what a word means where it stands, in any language."""


for command in (*vars(pipeline).values(), *vars(inference).values()):
    if isinstance(command, click.Command):
        commands.add_command(command)


def main() -> None:
    """Run a command. A user's mistake gets one line on standard error, and no traceback."""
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
    except click.Abort, KeyboardInterrupt:
        sys.exit(130)
