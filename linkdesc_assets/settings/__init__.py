"""The settings. Their presets and registries are plain values, which load without pydantic."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linkdesc_assets.settings.loading import SAMPLE_MIRROR, Settings, load_settings, parse_settings, settings_file

__all__ = ["SAMPLE_MIRROR", "Settings", "load_settings", "parse_settings", "settings_file"]


def __getattr__(name: str) -> Any:
    """Import the settings' model only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".loading", __name__), name)
