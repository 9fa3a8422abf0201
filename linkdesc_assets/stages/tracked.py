"""Adding the reports' scores to the wandb runs of their models, once. Each function returns the runs' links."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.figures import experiment_of
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import need, path_of
from linkdesc_assets.stages.models import tracker
from linkdesc_assets.stages.questions import run_name
from linkdesc_assets.stages.reporting import read_report
from linkdesc_assets.store.artifacts import Artifact, Recipe
from linkdesc_assets.training.records import run_info


def track_results(settings: Settings) -> dict[str, str]:
    """Send each experiment's scores and probes to its run, and return the runs' links."""
    report = read_report(need(settings, "evaluation_report"))
    links: dict[str, str] = {}
    for name, experiment in report["experiments"].items():
        figures = [figure for figure in report["figures"] if experiment_of(figure) == name]
        scores = {
            f"{figure['measure']}{figure['system'][len(name) :]}/{figure['subset']}": figure["value"]
            for figure in figures
        }
        links |= _track(settings, name, need(settings, "trained_model", name), scores, experiment["probes"])
    return links


def track_answers(settings: Settings) -> dict[str, str]:
    """Send the ensemble's scores to the run of its first model, and return that run's link."""
    return _track(settings, run_name("1"), need(settings, "qa_model", "1"), need(settings, "qa_report").info, [])


def _track(settings: Settings, name: str, model: Artifact, scores: dict, probes: list) -> dict[str, str]:
    info = run_info(model)

    def send(out: Path) -> dict[str, Any]:
        with tracker(settings, name, info["run"], info["settings"]) as run:
            if info.get("wandb") != run.link:  # the training was not tracked in this place
                for point in info["history"]:
                    run.log(int(point["step"]), point)
            run.summarize(scores)
            if probes:
                run.probes(probes)
        if not run.link:
            raise LinkdescError("wandb failed")
        return {"link": run.link}

    if profile := settings.wandb.profiles.get(settings.wandb.profile):
        inputs = [info["run"], scores, probes, profile.model_dump()]
        with suppress(LinkdescError, OSError):  # the tracker has warned, and the next build tries again
            return {f"{name}/wandb": Recipe(path_of(settings, "tracked", name), inputs, send).build().info["link"]}
    return {}
