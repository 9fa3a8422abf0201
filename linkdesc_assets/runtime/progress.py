"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 3
TERMINAL_REDRAW_SECONDS = 0.5
LOG_REDRAW_SECONDS = 10


def progress(items: Iterable[Any] | None = None, *, desc: str, **options: Any) -> tqdm:
    """Return a bar that appears only on long work, and redraws seldom when it goes to a log."""
    interval = TERMINAL_REDRAW_SECONDS if sys.stderr.isatty() else LOG_REDRAW_SECONDS
    return tqdm(items, desc=desc, delay=DELAY_SECONDS, mininterval=interval, **options)
