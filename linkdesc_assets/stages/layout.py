"""Where each asset lives in the data folder."""

from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.store.artifacts import Artifact, find


def path_of(settings: Settings, asset: str, key: str = "") -> Path:
    """`key` is a language or an experiment."""
    return settings.data_dir / ("model" if asset == "published_model" else asset) / key


def need(settings: Settings, asset: str, key: str = "") -> Artifact:
    """An input. Dagster runs a step even when what it depends on was never built, so each step checks."""
    if artifact := find(path_of(settings, asset, key)):
        return artifact
    raise LinkdescError(f"{asset}{f'[{key}]' if key else ''} is not built yet: materialize it first")


def need_all(settings: Settings, asset: str) -> dict[str, Artifact]:
    return {language: need(settings, asset, language) for language in settings.languages}


def digests(artifacts: dict[str, Artifact]) -> dict[str, str]:
    return {key: artifact.digest for key, artifact in artifacts.items()}
