"""The Dagster code location, `defs`, and the same assets for a code location of your own."""

from typing import Any

from linkdesc_assets.assets.locations import build_definitions, code_location

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    """Read the settings only when Dagster asks for `defs`, and not when this module is imported."""
    if name != "defs":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return code_location()


def __dir__() -> list[str]:
    return ["build_definitions", "defs"]
