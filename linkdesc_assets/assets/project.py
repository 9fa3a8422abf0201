"""The resource through which steps get their settings."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import dagster as dg

from linkdesc_assets.assets.turns import take_turn
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.recipes import stage_of
from linkdesc_assets.stages.status import Node
from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.folders import lock
from linkdesc_assets.store.hashing import fingerprint

FROZEN = "settings.json"


@dataclass(frozen=True)
class Project:
    """A settings file, its content when the definitions were loaded, and the graph of its assets."""

    config: Path
    settings: Settings
    nodes: Mapping[str, Node]

    def code_versions(self) -> dict[str, str]:
        """Return each asset's version. It holds those of its inputs, since Dagster looks only one asset upstream."""
        versions: dict[str, str] = {}
        for name, node in self.nodes.items():
            inherited = sorted(versions[parent] for parent in node.inputs)
            versions[name] = fingerprint(stage_of(name).version(self.settings), inherited)[:12]
        return versions

    def run_folder(self, run_id: str) -> Path:
        """Return the folder that a run has while it lasts."""
        return self.settings.data_dir / "runs" / run_id

    def as_begun(self, run_id: str) -> Project:
        """Return the project with the settings that a run began with, whatever has been edited since."""
        file, mirror = self.run_folder(run_id) / FROZEN, re.sub("://.*@", "://", self.settings.mirror)
        with lock(file):
            if not file.exists():  # the mirror's password stays off the disk
                content = self.settings.model_copy(update={"mirror": mirror}).model_dump_json()
                write_file(file, lambda partial: partial.write_text(content, "utf-8"))
        frozen = Settings.model_validate_json(file.read_bytes())
        password = {"mirror": self.settings.mirror} if frozen.mirror == mirror else {}
        return replace(self, settings=frozen.model_copy(update=password))

    @contextmanager
    def turn(
        self, instance: dg.DagsterInstance, run_id: str, log: Callable[[str], object], *, whole_run: bool = False
    ) -> Iterator[Project]:
        """Wait until no other run is changing the data folder, and yield the project as the run began."""

        def has_ended(other: str) -> bool:
            return bool((run := instance.get_run_by_id(other)) and run.is_finished)

        def announce() -> None:
            print(message := "Waiting for another build of this data folder to end.", file=sys.stderr)
            log(message)

        begun = self.as_begun(run_id)
        with take_turn(begun.settings, run_id, has_ended, announce, whole_run=whole_run):
            yield begun


ProjectResource = dg.ResourceParam[Project]
