"""Say what a word means where it stands, in any language."""

from typing import TYPE_CHECKING, Any

from linkdesc_assets.errors import LinkdescError

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer

__all__ = ["Describer", "LinkdescError"]


def __getattr__(name: str) -> Any:
    """Import the Describer, and torch with it, only when it is asked for."""
    if name != "Describer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from linkdesc_assets.inference.describer import Describer

    return Describer
