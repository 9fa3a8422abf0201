"""Where each asset lives in the data folder, and which languages are there to build on."""

from pathlib import Path

from filelock import FileLock

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.store.artifacts import Artifact, Recipe, find

_FOLDERS = {"published_model": "model", "qa_thresholds": "answerer"}  # the two that users load


def path_of(settings: Settings, asset: str, key: str = "") -> Path:
    """Return an asset's folder. `key` is a language, an experiment or a tokenizer."""
    return settings.data_dir / _FOLDERS.get(asset, asset) / key


def build_lock(settings: Settings) -> FileLock:
    """Return the lock that is held by the one build or prune that may change the data folder."""
    return FileLock(settings.data_dir / ".build.lock")


def label(asset: str, key: str) -> str:
    """Return an asset's name for messages, such as `articles[en]`."""
    return f"{asset}[{key}]" if key else asset


def need(settings: Settings, asset: str, key: str = "") -> Artifact:
    """Return a built input. Dagster runs a step even when what it depends on was never built, so each step checks."""
    if artifact := find(path_of(settings, asset, key)):
        return artifact
    raise LinkdescError(f"{label(asset, key)} is not built yet: materialize it first")


def need_current(recipe: Recipe, asset: str, key: str = "") -> Artifact:
    """Return a built input, which must be up to date with its recipe."""
    if artifact := recipe.current():
        return artifact
    raise LinkdescError(
        f"{label(asset, key)} is {'out of date' if find(recipe.path) else 'not built yet'}: materialize it first"
    )


def need_all(settings: Settings, asset: str) -> dict[str, Artifact]:
    """Return an asset's built artifact for each of the `languages`."""
    return {language: need(settings, asset, language) for language in languages(settings)}


def digests(artifacts: dict[str, Artifact]) -> dict[str, str]:
    """Return the digest of each artifact, under the same key."""
    return {key: artifact.digest for key, artifact in artifacts.items()}


def failure_file(settings: Settings, asset: str, key: str) -> Path:
    """Return the path of the file that holds why a source could not be read, until an attempt works."""
    return settings.data_dir / "failures" / f"{asset}.{key}.txt"


def languages(settings: Settings, asset: str = "articles") -> list[str]:
    """Return the settings' languages, less those that failed and have no last good `asset`. English always stays."""
    return [
        language
        for language in settings.languages
        if language == "en"
        or not any(failure_file(settings, source, language).exists() for source in {"dumps", asset})
        or find(path_of(settings, asset, language))
    ]
