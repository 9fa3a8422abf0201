from pathlib import Path

import pytest

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import load_settings
from linkdesc_assets.settings.presets import PRESETS, starter


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "linkdesc.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "linkdesc.toml")

    return load


def test_keys_override_the_preset_and_experiments_override_training(load):
    settings = load('preset = "full"\n[training]\nsteps = 7\n[experiments.a]\n[experiments.b]\nsteps = 9\n')
    assert [(own.steps, own.batch) for own in settings.experiments.values()] == [(7, 256), (9, 256)]
    assert (settings.published, settings.concepts.count) == ("a", 100_000)


def test_english_is_always_built_and_paths_start_at_the_file(load, tmp_path):
    settings = load('languages = ["fr", "es", "fr"]\nmirror = "../m"\nsnapshot = 2026-12-01')
    assert settings.languages == ["en", "es", "fr"]
    assert (settings.mirror, settings.data_dir) == (str(tmp_path.parent / "m"), tmp_path / "data")
    assert settings.snapshot == "2026-12-01"


def test_a_file_as_windows_saves_it_reads_the_same(load):
    assert load('\ufeffpreset = "CPU"\r\n\r\nlanguages = ["ES"]\r\n') == load('languages = ["es"]')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("langauges = []", "unknown key 'langauges'; did you mean 'languages'"),
        ("[teacher]\nmention = 2", "teacher: unknown key 'mention'"),
        ("[experiments.x]\nsteps = 0", "experiments.x.steps: Input should be greater than 0"),
        ('[experiments."../x"]', "experiments.../x"),
        ('languages = ["../x"]', "not a Wikipedia language code"),
        ('[teacher]\nprompts = ["{span} is"]', "needs a <mask>"),
        ('[teacher]\nprompts = ["{word} <mask>"]', "{word} is not one of"),
        ('preset = "big"', "not one of sample, cpu, full"),
        ('publish = "x"', "no experiment 'x'"),
        ('[files]\nru = ["a"]', "files.ru"),
        ('[execution]\nnightly = "25:00"', "not a time of day"),
        ('[execution]\nexecutor = "dask"', "execution.executor"),
        ('[experiments.x]\ntargets = "pairs"', "needs sentence pairs"),
        ('[experiments.x]\nloss = "bce"\ntemperature = 2', "temperature applies to the loss kl"),
        ('[wandb]\nprofile = "work"', "no .wandb.profiles.work"),
        ('[execution]\ndevice = "tpu"', "execution.device"),
        ('contact = "a\\nb"', "contact: give an email address"),
        ('languages = ["yue", "zh-yue"]', "yue and zh-yue are the same Wikipedia"),
        ("preset = ", "at end of document"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(LinkdescError, match=message):
        load(text)


def test_pmi_has_a_recipe_of_its_own_that_any_key_overrides(load):
    own = load('[experiments.x]\ntargets = "PMI"\nloss = "mse"').experiments["x"]
    assert (own.backbone, own.pooling, own.loss) == ("facebook/bart-base", "tokens", "mse")


def test_the_environment_can_choose_the_wandb_profile_and_a_key_is_never_repeated(load, monkeypatch):
    monkeypatch.setenv("LINKDESC_WANDB_PROFILE", "home")
    assert load('[wandb]\nprofile = "work"\nprofiles.work = {}\nprofiles.home = {}').wandb.profile == "home"
    with pytest.raises(LinkdescError, match="not the key itself") as error:
        load(f'[wandb.profiles.home]\nkey_variable = "{"ab12" * 10}"')
    assert "ab12" not in str(error.value)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_starter_file_changes_no_default(load, preset):
    assert load(starter(preset)) == load(f'preset = "{preset}"')


def test_every_key_is_documented(load):
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text("utf-8")
    values = load('[qa]\ntrain = "a"').model_dump(exclude={"experiments"})
    keys = [key for name, value in values.items() for key in (value if value and isinstance(value, dict) else [name])]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_device_is_read_in_any_case(load):
    assert [load(text).execution.device for text in ("", '[execution]\ndevice = "CUDA"')] == ["auto", "cuda"]
