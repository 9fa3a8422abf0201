"""A checkpoint is resumed only when all of it is as its run wrote it."""

import json
import random
from dataclasses import asdict

import pytest
import torch
import xxhash
from safetensors.torch import save_file

from linkdesc_assets.training.trainer.checkpoints import Progress, load_checkpoint, save_checkpoint

HISTORY = [{"step": 10, "loss": 2.5, "valid_loss": 2.75}, {"step": 20, "loss": 1.5, "valid_loss": 3.25}]
PROGRESS = Progress(22, 700, 10, HISTORY, [{"loss": 1.25}, {"loss": 1.125}])
GROUPS = {
    "now": {"encoder": torch.arange(6.0).view(2, 3)},
    "moments": {"0.step": torch.tensor(22.0)},
    "best": {"encoder": torch.ones(2, 3)},
}


def save_first_format(path, progress=PROGRESS, groups=GROUPS):
    tensors = {f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()}
    checksum = xxhash.xxh3_128_hexdigest(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors)))
    save_file(tensors, path, {"progress": json.dumps(asdict(progress)), "checksum": checksum})


def assert_whole(loaded):
    assert loaded[0] == PROGRESS
    torch.testing.assert_close(loaded[1], GROUPS, atol=0, rtol=0)


def test_no_changed_byte_changes_what_is_resumed(tmp_path):
    save_checkpoint(file := tmp_path / "checkpoint", PROGRESS, GROUPS)
    assert_whole(load_checkpoint(file))
    content, rng = file.read_bytes(), random.Random(0)
    for index, byte in enumerate(content):
        file.write_bytes(content[:index] + bytes([byte ^ 1 << rng.randrange(3)]) + content[index + 1 :])
        if loaded := load_checkpoint(file):
            assert_whole(loaded)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'": 22', b'": 23'), (b'best_step\\": 10', b'best_step\\": 20'), (b"spans", b"spams"), (b"now/", b"now.")],
)
def test_the_first_format_opens_unless_it_is_at_odds_with_itself(tmp_path, old, new):
    save_first_format(file := tmp_path / "checkpoint")
    assert_whole(load_checkpoint(file))
    file.write_bytes(file.read_bytes().replace(old, new))
    assert load_checkpoint(file) is None


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}, {"progress": "[]", "checksum": ""}])
def test_other_weights_are_no_checkpoint(tmp_path, metadata):
    save_file({"weight": torch.ones(2)}, tmp_path / "checkpoint", metadata)
    assert load_checkpoint(tmp_path / "checkpoint") is None


def test_a_checkpoint_moves_with_its_project_and_not_to_another_recipe(tmp_path):
    save_checkpoint(tmp_path / "one" / "default@1234" / "checkpoint", PROGRESS, GROUPS)
    folder = (tmp_path / "one").rename(tmp_path / "two") / "default@1234"
    assert_whole(load_checkpoint(folder / "checkpoint"))
    assert load_checkpoint(folder.rename(folder.with_name("default@5678")) / "checkpoint") is None
