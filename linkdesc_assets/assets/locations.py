"""A project's definitions: to embed in a host's code location, or to stand alone."""

import os
import textwrap
from functools import cache
from pathlib import Path

import dagster as dg

from linkdesc_assets.assets import jobs
from linkdesc_assets.assets.catalog import assets_of, load_project
from linkdesc_assets.assets.executor import executor_of
from linkdesc_assets.assets.project import Project
from linkdesc_assets.assets.steps import VALUES, StepValues
from linkdesc_assets.errors import LinkdescError


def build_definitions(path: str | os.PathLike[str] | None = None) -> dg.Definitions:
    """Return the assets, checks, jobs and schedule of a settings file, to merge with a host's own definitions.

    They name no executor and no default IO manager. With no path, the file is the one that commands use.
    """
    return _definitions(load_project(Path(path).expanduser() if path else None))


def standalone_definitions() -> dg.Definitions:
    """Return the definitions of the default settings file, with linkdesc's own executor."""
    project = load_project()
    return dg.Definitions.merge(_definitions(project), dg.Definitions(executor=executor_of(project)))


def _definitions(project: Project) -> dg.Definitions:
    build = jobs.build_job(project)
    return dg.Definitions(
        assets=assets_of(project),
        jobs=[build, jobs.experiment_job(project)],
        schedules=[jobs.nightly_schedule(project, build)],
        resources={"linkdesc": project, VALUES: StepValues(project.settings.data_dir / "step_values")},
    )


@cache
def code_location() -> dg.Definitions:
    """Return the definitions, or where the settings cannot be read, one asset that shows why."""
    try:
        return standalone_definitions()
    except LinkdescError as error:
        cause = str(error)

    # A description is Markdown, in which only an indented block shows the user's text as it is.
    description = f"The settings cannot be read:\n\n{textwrap.indent(cause, '    ')}"

    @dg.asset(description=description, metadata={"cause": cause}, group_name="settings")
    def mend_the_settings_file() -> None:
        raise dg.Failure(cause, allow_retries=False)

    return dg.Definitions(assets=[mend_the_settings_file])
