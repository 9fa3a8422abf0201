"""Worker processes: how many to start, and that none outlives its parent."""

import multiprocessing
import os
import threading


def cores() -> int:
    """Return the number of cores that this process may use, by its affinity and its container's limit."""
    from joblib import cpu_count

    return cpu_count()


def end_with_parent() -> None:
    """Exit when the process that started this one is killed, so that no orphan keeps a lock or a GPU."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    watching = any(thread.name == __name__ for thread in threading.enumerate())
    if not watching and (parent := multiprocessing.parent_process()):
        threading.Thread(target=watch, args=(parent,), name=__name__, daemon=True).start()
