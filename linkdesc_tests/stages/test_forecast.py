from linkdesc_assets.assets.catalog import load_project
from linkdesc_assets.stages import forecast


def test_it_names_the_work_its_device_and_its_time(project, monkeypatch):
    def said():
        loaded = load_project(project.config)
        return forecast.forecast(loaded.settings, loaded.nodes, set(loaded.nodes))

    assert said().startswith("All is up to date")
    monkeypatch.setattr(forecast, "_operations_a_second", lambda: 1e9)
    project.edit("steps = 150", "steps = 1500")
    project.add('[execution]\ndevice = "cpu"')
    work, time = said().splitlines()
    assert work == "To compute, at most: trained_model, evaluation_report, published_model."
    assert time.startswith("The models run on the CPU") and time.endswith("about 11 minutes here.")
