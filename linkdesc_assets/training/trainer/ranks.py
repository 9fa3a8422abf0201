"""Training in several processes on one machine, one for each GPU, through accelerate."""

import os
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.hardware import pick_device, set_default_device
from linkdesc_assets.runtime.cores import cores, end_with_parent


class Rank:
    """A rank is one of the processes. With no accelerator it is the only one."""

    def __init__(self, accelerator: Any = None) -> None:
        self._accelerator = accelerator
        self.index: int = accelerator.process_index if accelerator else 0
        self.count: int = accelerator.num_processes if accelerator else 1
        self.device = pick_device()

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replace the tensor by its sum over all ranks."""
        if self._accelerator:
            tensor.copy_(self._accelerator.reduce(tensor, "sum"))


def on_ranks[T](work: Callable[[Rank], T], count: int) -> T:
    """Run `work` on `count` ranks, and return the first one's result."""
    if count == 1:
        return work(Rank())
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        arguments = count, pick_device().type, work, Path(folder), results
        processes = torch.multiprocessing.spawn(_run, arguments, count, join=False)
        try:
            outcome = None
            while not processes.join(0.2) or not results.empty():
                outcome = outcome if results.empty() else results.get()
                if isinstance(outcome, Exception):
                    raise outcome
        except torch.multiprocessing.ProcessExitedException as error:
            raise LinkdescError(f"a training process died ({error}); the next build resumes it") from error
        finally:
            for process in processes.processes:
                process.kill()
    return outcome  # type: ignore[return-value]


def _run(index: int, count: int, device: str, work: Callable[[Rank], Any], folder: Path, results: Any) -> None:
    from accelerate import Accelerator

    end_with_parent()
    set_default_device(device)
    on_gpu = device == "cuda"
    variables = {"RANK": index, "LOCAL_RANK": index, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    variables |= {"OMP_NUM_THREADS": (threads := max(cores() // count, 1))}
    os.environ.update({name: str(value) for name, value in variables.items()}, MASTER_ADDR="127.0.0.1")
    # The ranks meet through a file, and talk on the loopback interface only.
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    torch.set_num_threads(threads)
    if on_gpu:
        torch.cuda.set_device(index)
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("nccl" if on_gpu else "gloo", meeting, world_size=count, rank=index)
    try:
        result = work(Rank(Accelerator(cpu=not on_gpu)))
    except (LinkdescError, OSError) as error:
        results.put(error)
        signal.pause()  # until the parent stops all ranks: leaving now would make the others fail less clearly
    if index == 0:
        results.put(result)
    torch.distributed.destroy_process_group()
