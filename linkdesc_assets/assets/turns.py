"""One run at a time in a data folder, under any executor.

A run's processes share the build lock while they work. Another executor than ours has no process that lasts the whole
run, so between its steps the run keeps its turn for a short while, unless it is known to have ended.
"""

import fcntl
import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import build_lock
from linkdesc_assets.store.files import write_file
from linkdesc_assets.store.folders import lock

GRACE = 30.0  # seconds between steps
KEPT = 7 * 24 * 3600  # seconds in which a failed run can be executed again from its failure
RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@contextmanager
def take_turn(
    settings: Settings, run_id: str, has_ended: Callable[[str], bool], announce: Callable[[], None], *, whole_run: bool
) -> Iterator[None]:
    """Hold the data folder for a run. `announce` is called once, if the run must wait."""
    owner, waiting = settings.data_dir / ".build.owner", False

    def is_free() -> bool:
        other, lasted = _read(owner)
        return not other or lasted or time.time() - owner.stat().st_mtime > GRACE or has_ended(other)

    with Path(build_lock(settings).lock_file).open("a+") as held:
        while True:
            with lock(owner):
                if _read(owner)[0] != run_id and _try(held, fcntl.LOCK_EX) and is_free():
                    write_file(owner, lambda file: file.write_text(json.dumps([run_id, whole_run])))
                    _forget_old_runs(settings)
                if _read(owner)[0] == run_id and _try(held, fcntl.LOCK_SH):
                    break
                fcntl.flock(held, fcntl.LOCK_UN)
            if not waiting:
                announce()
            waiting = True
            time.sleep(0.2)
        try:
            yield
        finally:
            with suppress(OSError):
                owner.touch()


def _read(owner: Path) -> tuple[str, bool]:
    """Return the run whose turn it was last, and whether one of its processes held the lock throughout."""
    try:
        run_id, whole_run = json.loads(owner.read_bytes())
    except FileNotFoundError, ValueError:
        return "", False
    return run_id, whole_run


def _try(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _forget_old_runs(settings: Settings) -> None:
    for folder in (*settings.data_dir.glob("runs/*"), *settings.data_dir.glob("step_values/*")):
        if RUN_ID.fullmatch(folder.name) and time.time() - folder.lstat().st_mtime > KEPT:
            shutil.rmtree(folder, ignore_errors=True)
