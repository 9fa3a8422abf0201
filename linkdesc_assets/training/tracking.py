"""Tracking an experiment in wandb.

wandb lives in a child process, which runs this file. There it has its own environment and no console, and it can crash
or hang without harm to the training.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

TIMEOUT = 60.0  # seconds that any one call may take
ORPHAN_GRACE = 5.0  # seconds for the child to close the run, once its parent is gone
PROBE_COLUMNS = ["probe", "group", "same", "passed", "shared"] + [
    f"{side} {column}" for side in ("first", "second") for column in ("mention", "words", "article")
]
_ADDRESSES = ("WANDB_BASE_URL", "WANDB_APP_URL")  # of a self-hosted server. The user's other variables are left out
_FOLDERS = ("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR", "WANDB_ARTIFACT_DIR", "TMPDIR")
_PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "program": "linkdesc",
    "sagemaker_disable": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


@dataclass(frozen=True)
class Profile:
    project: str
    entity: str | None
    key_variable: str
    offline: bool


class Tracker:
    """It tracks one wandb run. With no profile it does nothing, and after a failure it warns and stops."""

    def __init__(self, profile: Profile | None, folder: Path, run_id: str, name: str, config: dict) -> None:
        self.link = ""
        self._profile = profile
        self._folder = folder
        self._run_id = run_id
        self._name = name
        self._config = config
        self._child: subprocess.Popen | None = None
        self._key = ""

    def __enter__(self) -> Self:
        if (profile := self._profile) is None:
            return self
        self._key = "" if profile.offline else os.environ.get(profile.key_variable, "").strip()
        if not (profile.offline or self._key):
            # The variable is not named: someone may have put the key itself in its place.
            self._fail("the environment variable that the profile names for its key is not set")
            return self
        try:
            self._start(profile)
        except OSError as error:
            self._fail(str(error))
        options = {"project": profile.project, "entity": profile.entity, "id": self._run_id, "name": self._name}
        self.link = self._call("open", options | {"config": self._config}) or ""
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._call("finish", int(kind is not None))
        finally:
            self._stop()

    def log(self, step: int, values: Mapping[str, float]) -> None:
        """Record a step's values."""
        self._call("log", {name: float(value) for name, value in values.items()} | {"step": int(step)})

    def summarize(self, values: Mapping[str, float]) -> None:
        """Add final scores to the run's summary."""
        self._call("summarize", {name: float(value) for name, value in values.items()})

    def probes(self, results: Sequence[Mapping[str, Any]]) -> None:
        """Record the probes' results as a table."""
        self._call("probes", results)

    def _start(self, profile: Profile) -> None:
        folder = self._folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        environment = {
            name: value
            for name, value in os.environ.items()
            if name in _ADDRESSES or not (name.startswith("WANDB_") or name == profile.key_variable)
        }
        environment |= dict.fromkeys(_FOLDERS, str(folder)) | ({"WANDB_API_KEY": self._key} if self._key else {})
        environment |= {
            "WANDB_MODE": "offline" if profile.offline else "online",
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_DOCKER": "",  # unset, wandb asks Kubernetes for the image's name
            "NETRC": os.devnull,
        }
        parent_end, child_end = socket.socketpair()
        with parent_end, child_end:
            parent_end.settimeout(TIMEOUT)
            self._child = subprocess.Popen(
                [sys.executable, "-P", __file__, str(os.getpid())],
                stdin=child_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=folder,
                env=environment,
                start_new_session=True,  # so that it is still there after Ctrl-C, to mark the run failed
            )
            self._channel = parent_end.makefile("rw")

    def _call(self, method: str, argument: Any) -> Any:
        if self._child is None:
            return None
        try:
            print(json.dumps([method, argument], default=str), file=self._channel, flush=True)
            result, problem = json.loads(self._channel.readline() or '[null, "its process ended"]')
        except TimeoutError:
            result, problem = None, f"no answer in {TIMEOUT:g} seconds"
        except (OSError, TypeError, ValueError) as error:
            result, problem = None, str(error)
        except BaseException:  # after an interrupt the answers would be out of step
            self._stop()
            raise
        if problem:
            self._fail(problem)
        return result

    def _fail(self, problem: str) -> None:
        self._stop()
        self.link = ""
        problem = " ".join((problem.replace(self._key, "***") if self._key else problem).split())
        print(f"warning: wandb tracking of {self._name} is off: {problem}", file=sys.stderr)

    def _stop(self) -> None:
        if (child := self._child) is None:
            return
        self._child = None
        with suppress(OSError):
            self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            child.wait(ORPHAN_GRACE)
        child.kill()  # wandb's own service ends when its parent does
        child.wait()


class _Run:
    """This is the child's side of a Tracker."""

    def open(self, options: dict[str, Any]) -> str:
        try:
            import wandb
        except ModuleNotFoundError:
            raise RuntimeError("wandb is not installed: pip install 'linkdesc[wandb]'") from None
        self.wandb: Any = wandb
        settings = wandb.Settings(**_PRIVATE)
        wandb.setup(settings)
        options |= {"settings": settings}
        is_offline = os.environ["WANDB_MODE"] == "offline"
        self.run = wandb.init(**options, resume="allow") if is_offline else self._resume_or_start(options)
        # wandb drops a row whose own step is not a new one, and a resumed training repeats steps.
        self.run.define_metric("*", step_metric="step")
        return self.run.settings.sync_dir if self.run.offline else self.run.url or ""

    def _resume_or_start(self, options: dict[str, Any]) -> Any:
        """Return the recipe's run if the server has it, or else a new one, whose id is noted for the next time.

        A new run's id was never used: the server refuses that of a deleted run, and wandb retries until it times out.
        """
        note = Path(quote(f"{options['id']}.{options['entity']}.{options['project']}.id", safe=""))
        with suppress(Exception):  # any cause but a missing run will be raised again below
            return self.wandb.init(
                **options | {"id": note.read_text() if note.exists() else options["id"]}, resume="must"
            )
        run_id = f"{options['id']}-{secrets.token_hex(4)}"
        run = self.wandb.init(**options | {"id": run_id}, resume="allow")
        note.write_text(run_id)
        return run

    def log(self, values: dict[str, float]) -> None:
        self.run.log(values)

    def summarize(self, values: dict[str, float]) -> None:
        self.run.summary.update(values)

    def probes(self, results: list[dict[str, Any]]) -> None:
        self.run.log({"probes": self.wandb.Table(columns=[*PROBE_COLUMNS], data=list(map(_probe_row, results)))})

    def finish(self, exit_code: int) -> None:
        self.run.finish(exit_code)


def _probe_row(result: dict[str, Any]) -> list[Any]:
    row = [result["name"], result["group"], result["same"], result["passed"], ", ".join(result["shared"])]
    for side in result["sides"]:
        text, start, end = (side["mention"][field] for field in ("text", "start", "end"))
        title = side["article"]["title"] if side["article"] else ""
        row += [f"{text[:start]}[{text[start:end]}]{text[end:]}", ", ".join(side["words"]), title]
    return row


def _end_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(ORPHAN_GRACE)
    os._exit(1)


def _serve(parent: int) -> None:
    threading.Thread(target=_end_after, args=[parent], daemon=True).start()
    channel, run = socket.socket(fileno=os.dup(0)), _Run()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(OSError):
        for line in channel.makefile():
            method, argument = json.loads(line)
            try:
                answer = [getattr(run, method)(argument), None]
            except Exception as error:
                answer = [None, str(error) or type(error).__name__]
            channel.sendall(f"{json.dumps(answer)}\n".encode())
            if method == "finish":
                return
    run.finish(1)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
