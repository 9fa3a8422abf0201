"""Say what a word means where it stands, in any language."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from linkdesc_assets.errors import LinkdescError

if TYPE_CHECKING:
    from linkdesc_assets.inference.describer import Describer
    from linkdesc_assets.qa.answerer import Answerer

# OpenMP reads this as torch loads. By default a thread that waits for another spins for 300,000 turns, which on a busy
# machine takes the core from the very thread that it waits for.
if "OMP_WAIT_POLICY" not in os.environ and "torch" not in sys.modules:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

__all__ = ["Answerer", "Describer", "LinkdescError"]
_MODULES = {"Answerer": ".qa.answerer", "Describer": ".inference.describer"}


def __getattr__(name: str) -> Any:
    """Import a model's class, and torch with it, only when it is asked for."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
