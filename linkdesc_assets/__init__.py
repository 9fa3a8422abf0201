"""Say what a word means where it stands, in any language."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linkdesc_assets.errors import LinkdescError

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer
    from linkdesc_assets.qa.answerer import Answerer

__all__ = ["Answerer", "Describer", "LinkdescError"]
_MODULES = {"Answerer": ".qa.answerer", "Describer": ".inference.describer"}


def __getattr__(name: str) -> Any:
    """Import a model's class, and torch with it, only when it is asked for."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
