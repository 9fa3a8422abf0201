"""Two runs whose executor has no process that lasts: each step takes the data folder anew."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from linkdesc_assets import LinkdescError
from linkdesc_assets.assets import turns
from linkdesc_assets.settings import parse_settings
from linkdesc_assets.stages.pruning import prune


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "data").mkdir()
    return parse_settings({"preset": "sample"}, tmp_path)


@pytest.mark.parametrize("ending", ["finished", "silent"])
def test_a_run_keeps_the_folder_between_its_steps_until_it_ends(settings, monkeypatch, ending):
    ended, waiting = set(), Event()

    def step(run):
        return turns.take_turn(settings, run, ended.__contains__, waiting.set, whole_run=False)

    def other():
        with step("second"):
            return "ran"

    with ThreadPoolExecutor() as pool:
        with step("first"), step("first"):
            second = pool.submit(other)
            assert waiting.wait(10)
            with pytest.raises(LinkdescError, match="a build is running"):
                prune(settings, (), dry_run=False)
        with pytest.raises(TimeoutError):
            second.result(0.6)
        with step("first"):
            ended.add("first") if ending == "finished" else monkeypatch.setattr(turns, "GRACE", 0)
            with pytest.raises(TimeoutError):
                second.result(0.6)
        assert second.result(10) == "ran"
