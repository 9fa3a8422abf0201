import pytest

from linkdesc_assets import Describer, LinkdescError
from linkdesc_tests.servers import hub_server


@pytest.fixture
def hub(built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hub_server(built.folder / "data" / "model", tmp_path / "hub", monkeypatch) as server:
        yield server


def test_a_model_loads_by_its_name(hub, describer):
    fetched = Describer.load("hf://a/b", precision="fp32")
    assert fetched.describe("They live in Paris.") == describer.describe("They live in Paris.")
    assert any("/a/b/" in request for request in hub.requests)


@pytest.mark.parametrize("path", ["data/model", "model", "./a/b", "/a/b", "hf://", "hf://../b"])
def test_a_path_that_does_not_exist_causes_no_request(hub, path):
    with pytest.raises(LinkdescError, match=r"no model at|is not a"):
        Describer.load(path)
    assert hub.requests == []
