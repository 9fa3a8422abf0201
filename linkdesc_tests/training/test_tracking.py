"""The real wandb runs offline, or against a server on loopback. Failures meet a stand-in."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from linkdesc_assets.training import tracking
from linkdesc_assets.training.tracking import Profile, Tracker
from linkdesc_tests.wandb_runs import read_run, wandb_server

KEY = "0123456789abcdef" * 3
OFFLINE = Profile("kilns", "potters", "WORK_KEY", offline=True)
ONLINE = replace(OFFLINE, offline=False)
SIDES = [
    {"mention": {"text": "A bass swam", "start": 2, "end": 6}, "words": ["Fish", "Sea"], "article": {"title": "Bass"}},
    {"mention": {"text": "bajo", "start": 0, "end": 4}, "words": ["Sea"], "article": None},
]
PROBES = [{"name": "bass", "group": "senses", "same": False, "sides": SIDES, "shared": ["Sea"], "passed": True}]
STAND_IN = """
import json, os, time
from unittest.mock import Mock

def reach(point):
    print("noise")
    if os.environ["FAULT"] == f"{point} raises":
        raise ValueError("refused\\n" + os.environ["WANDB_API_KEY"])
    if os.environ["FAULT"] == f"{point} hangs":
        time.sleep(600)
    if os.environ["FAULT"] == f"{point} dies":
        os._exit(1)

def init(**options):
    reach("init")
    with open("environment.json", "w") as file:
        json.dump(dict(os.environ), file)
    return Mock(offline=False, url="the run's URL", log=lambda _: reach("log"), finish=lambda _: reach("finish"))

if os.environ["FAULT"] == "missing":
    raise ModuleNotFoundError("wandb")
Settings = setup = Table = Mock()
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "wandb.py").write_text(STAND_IN)
    for name, value in {"PYTHONPATH": str(tmp_path), "WORK_KEY": KEY, "WANDB_API_KEY": "other", "FAULT": ""}.items():
        monkeypatch.setenv(name, value)


def track(profile, folder):
    with Tracker(profile, folder, "run1", "kl", {"rate": 0.1, "teacher": {"model": Path("/m")}}) as tracker:
        tracker.log(10, {"loss": np.float32(2.5)})
        tracker.log(20, {"loss": 1.5, "valid/loss": float("inf")})
        tracker.log(10, {"loss": 2.25})
        tracker.summarize({"overlap": 0.75})
        tracker.probes(PROBES)
    return tracker


def test_an_offline_run_holds_what_was_tracked_and_nothing_else(tmp_path, monkeypatch, capfd):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    for name, value in {"HOME": home, "TMPDIR": home, "WORK_KEY": KEY, "WANDB_API_KEY": KEY, "WANDB_DIR": home}.items():
        monkeypatch.setenv(name, str(value))
    subprocess.run("git init -q && git remote add origin /private-remote", shell=True, cwd=tmp_path, check=True)
    run = read_run(track(OFFLINE, tmp_path / "runs").link)
    assert (run.id, run.name, run.project, run.entity, run.exit_code) == ("run1", "kl", "kilns", "potters", 0)
    assert run.config == {"rate": 0.1, "teacher": {"model": "/m"}}
    assert run.history == [
        {"step": 10, "loss": 2.5},
        {"step": 20, "loss": 1.5, "valid/loss": float("inf")},
        {"step": 10, "loss": 2.25},
    ]
    assert run.summary["overlap"] == 0.75
    cells = ["bass", "senses", False, True, "Sea", "A [bass] swam", "Fish, Sea", "Bass", "[bajo]", "Sea", ""]
    assert run.probes == [dict(zip(tracking.PROBE_COLUMNS, cells, strict=True))]
    assert not run.host
    assert not run.kinds & {"environment", "stats", "output", "output_raw"}
    written = b"".join(file.read_bytes() for file in (tmp_path / "runs").rglob("*") if file.is_file())
    assert KEY.encode() not in written
    assert b"private-remote" not in written
    assert not list(home.iterdir())
    assert capfd.readouterr() == ("", "")


def test_an_exception_passes_through_and_fails_the_run_which_can_be_opened_again(tmp_path):
    with pytest.raises(ZeroDivisionError), Tracker(OFFLINE, tmp_path, "run1", "kl", {}) as first:
        first.log(1, {"loss": 1 / 0})
    runs = [read_run(tracker.link) for tracker in (first, track(OFFLINE, tmp_path))]
    assert [(run.id, run.exit_code, len(run.history)) for run in runs] == [("run1", 1, 0), ("run1", 0, 3)]


def test_a_run_is_resumed_until_it_is_deleted_and_then_there_is_a_new_one(tmp_path, monkeypatch, capfd):
    def run_id():
        with Tracker(ONLINE, tmp_path, "run1", "kl", {}) as tracker:
            tracker.log(1, {"loss": 2})
        return tracker.link.rpartition("/")[2]

    with wandb_server() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.address)
        monkeypatch.setenv("WORK_KEY", KEY[:40])
        server.runs.add("run1")
        assert run_id() == "run1"
        server.deleted.add(server.runs.pop())
        new = run_id()
        assert (run_id(), server.runs) == (new, {new})
    assert capfd.readouterr() == ("", "")


def test_no_profile_does_nothing(tmp_path, capfd):
    assert track(None, tmp_path / "runs").link == ""
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_the_key_comes_only_from_the_profiles_variable(tmp_path, stand_in, monkeypatch, capfd):
    monkeypatch.setenv("WANDB_IDENTITY_TOKEN_FILE", "other")
    assert track(ONLINE, tmp_path / "set").link == "the run's URL"
    environment = json.loads((tmp_path / "set" / "environment.json").read_text())
    assert (environment["WANDB_API_KEY"], environment["WANDB_ERROR_REPORTING"]) == (KEY, "false")
    assert "other" not in environment.values()
    assert capfd.readouterr() == ("", "")

    monkeypatch.delenv("WORK_KEY")
    assert track(ONLINE, tmp_path / "unset").link == ""
    [warning] = capfd.readouterr().err.splitlines()
    assert "is not set" in warning
    assert not (tmp_path / "unset").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("missing", "wandb is not installed")]
    + [
        (f"{point} {how}", message)
        for point in ("init", "log", "finish")
        for how, message in {"raises": "refused ***", "hangs": "no answer in 2 s", "dies": "process ended"}.items()
    ],
)
def test_a_failure_is_one_warning(tmp_path, stand_in, monkeypatch, capfd, fault, message):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setattr(tracking, "ORPHAN_GRACE", 0.1)
    if "hangs" in fault:
        monkeypatch.setattr(tracking, "TIMEOUT", 2)
    assert track(ONLINE, tmp_path / "runs").link == ""
    out, err = capfd.readouterr()
    [warning] = err.splitlines()
    assert message in warning
    assert KEY not in warning
    assert not out


def test_a_folder_that_cannot_be_made_is_one_warning(tmp_path, capfd):
    (tmp_path / "file").touch()
    assert track(OFFLINE, tmp_path / "file" / "runs").link == ""
    assert len(capfd.readouterr().err.splitlines()) == 1


def working_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found.append(process)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_outlives_a_kill(tmp_path):
    script = f"""if True:
        import sys, pathlib
        from linkdesc_assets.training.tracking import Profile, Tracker
        with Tracker({OFFLINE!r}, pathlib.Path(sys.argv[1]), "run1", "kl", {{}}) as tracker:
            tracker.log(1, {{"loss": 2}})
            print("wandb" in sys.modules, tracker.link, flush=True)
            input()
    """
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        imported, link = process.stdout.readline().strip().split(maxsplit=1)
        assert imported == "False"
        assert len(working_in(tmp_path)) >= 2
        process.kill()
    deadline = time.monotonic() + 20
    while working_in(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not working_in(tmp_path)
    run = read_run(link)
    assert (run.history, run.exit_code) == ([{"step": 1, "loss": 2}], 1)
