"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None = None, *, desc: str, **options: Any) -> tqdm:
    """A bar that appears only on long work, and redraws seldom when it goes to a log."""
    return tqdm(items, desc=desc, delay=3, mininterval=0.5 if sys.stderr.isatty() else 10, **options)
