"""Sharing one machine's GPUs between the steps that run on it at once."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

from linkdesc_assets.errors import LinkdescError


@contextmanager
def claim_gpus(folder: Path, count: int, *, all_of_them: bool) -> Iterator[None]:
    """Wait for one of the first `count` GPUs and make it torch's device, or wait for all."""
    import torch

    if 0 < torch.cuda.device_count() < count:
        raise LinkdescError(f"execution.gpus is {count}, and {socket.gethostname()} has {torch.cuda.device_count()}")
    locks = [FileLock(folder / f"{socket.gethostname()}-{index}.lock") for index in range(count)]
    with ExitStack() as held:
        if all_of_them:
            for lock in locks:
                held.enter_context(lock)
        else:
            for index in cycle(range(count)):
                with suppress(Timeout):
                    held.enter_context(locks[index].acquire(timeout=0.1))
                    break
            if torch.cuda.is_available():
                torch.cuda.set_device(index)
        yield
