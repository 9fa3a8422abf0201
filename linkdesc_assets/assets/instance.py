"""The Dagster instance in a project's data folder, which `build`, `ui` and `worker` share."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from linkdesc_assets.settings import Settings
from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.hashing import fingerprint


def home_of(settings: Settings) -> Path:
    """Return the instance's folder, which is made if need be.

    Dagster puts that path in SQLite addresses unescaped, so one that they would misread is reached through a link.
    """
    home = settings.data_dir / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (config := home / "dagster.yaml").exists():
        write_file(config, lambda file: file.write_bytes(Path(__file__).with_name(config.name).read_bytes()))
    if not {"?", "%"} & set(str(home)):
        return home
    link = user_cache_path("linkdesc", ensure_exists=True) / f"dagster-{fingerprint(str(home))}"
    with suppress(FileExistsError):
        link.symlink_to(home)
    return link


def enter(settings: Settings, config: Path) -> Path:
    """Point Dagster and the steps' processes at these settings, and return the instance's folder."""
    home = home_of(settings)
    os.environ.update(DAGSTER_HOME=str(home), LINKDESC_CONFIG=str(config), DAGSTER_DISABLE_TELEMETRY="1")
    return home
