"""What the tests share: one tiny real transformer, and one build of the sample wiki with it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from linkdesc_assets import sample
from linkdesc_assets.settings import load_settings

os.environ["OMP_NUM_THREADS"] = "1"  # tiny models lose by more
# A background job ignores this signal. Dagster would copy that to SIGTERM, and child processes could not be stopped.
signal.signal(signal.SIGINT, signal.default_int_handler)
SEED = int(os.environ.get("LINKDESC_TEST_SEED", 0))  # of the tiny models' weights and training: any should pass
SAME_THRESHOLD = 0.7  # far from both the similarity of unrelated spans, about 0 ± 0.15, and that of equal ones

SETTINGS = """
preset = "sample"
[teacher]
model = "{model}"
prompts = ["{{span}}<mask>"]  # with random weights, context would only add noise
top_k = 30
shard = 32
precision = "fp32"
[training]
targets = "teacher"
backbone = "{model}"
steps = 150
batch = 32
rate = 2e-3
frozen = 0
precision = "fp32"
seed = SEED
""".replace("SEED", str(SEED))


@pytest.fixture(scope="session")
def shared():
    """The folder of public development data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public development data (../shared) is absent")
    return folder


def made_once(tmp_path_factory, name, fill):
    """Return a folder that `fill` has filled, once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(folder.with_suffix(".lock")):
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """An XLM-R with two small layers of random weights, and a vocabulary of the sample's words and letters."""
    return made_once(tmp_path_factory, "tiny", save_tiny_model)


def damp_context(body):
    """Make a word's state mostly its own, and a mask's that of the words beside it.

    The teacher's answers then differ from span to span, and the student can learn them from the span.
    """
    body.embeddings.position_embeddings.weight.data *= 0.01
    body.embeddings.word_embeddings.weight.data[[0, 2, -1]] = 0  # <s>, </s> and <mask>
    for layer in body.encoder.layer:
        for part in (layer.attention.self.query, layer.attention.output.dense, layer.output.dense):
            part.weight.data *= 0.25


def save_tiny_model(folder, damped=True):
    import re
    from collections import Counter

    import torch
    from transformers import XLMRobertaConfig, XLMRobertaForMaskedLM, XLMRobertaTokenizer

    text = " ".join(file.read_text("utf-8") for file in sorted(Path(sample.__file__).parent.rglob("*.wiki")))
    words = [f"▁{word}" for word, _ in Counter(re.findall(r"[^\W\d]{2,}", text)).most_common(1500)]
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")] + [(word, -5.0) for word in words]
    pieces += [(letter, -9.0) for letter in sorted(set(text + "▁<>") - set(" \n"))] + [("<mask>", 0.0)]
    config = XLMRobertaConfig(
        vocab_size=len(pieces),
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        max_position_embeddings=130,
        initializer_range=0.25,  # large, so that its answers depend on what it reads
        layer_norm_eps=1e-2,  # large, so that an embedding near zero stays near zero
    )
    torch.manual_seed(SEED)
    network = XLMRobertaForMaskedLM(config)
    network.roberta.embeddings.token_type_embeddings.weight.data *= 0
    if damped:
        damp_context(network.roberta)
    network.save_pretrained(folder)
    XLMRobertaTokenizer(vocab=pieces).save_pretrained(folder)


@pytest.fixture(scope="session")
def tiny_bart(tmp_path_factory):
    """A BART of random weights: an encoder-decoder with a linear head, and a byte-level vocabulary of its own."""
    import torch
    from transformers import BartConfig, BartForConditionalGeneration, RobertaTokenizer

    texts = [file.read_text("utf-8") for file in sorted(Path(sample.__file__).parent.rglob("*.wiki"))]
    tokenizer = RobertaTokenizer().train_new_from_iterator(texts, 2000, show_progress=False)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 96}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(SEED)
    config = BartConfig(vocab_size=len(tokenizer), d_model=48, max_position_embeddings=130, init_std=0.25, **sizes)
    network = BartForConditionalGeneration(config)
    network.model.encoder.embed_positions.weight.data *= 0.1
    folder = tmp_path_factory.mktemp("bart")
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def scarce_memory(monkeypatch):
    """Make encoders run out of GPU memory on more than so many texts. Returns the sizes that they refused."""
    import torch

    from linkdesc_assets.model.encoder.base import Encoder

    states = Encoder.states

    def limit(texts):
        def limited(encoder, sequences, *rest):
            if len(sequences) > texts:
                refused.append(len(sequences))
                raise torch.OutOfMemoryError
            return states(encoder, sequences, *rest)

        refused = []
        monkeypatch.setattr(Encoder, "states", limited)
        return refused

    return limit


class Project:
    """A working folder with a settings file."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "linkdesc.toml"

    @property
    def settings(self):
        return load_settings(self.config)

    def edit(self, old, new):
        text = self.config.read_text()
        assert old in text
        self.config.write_text(text.replace(old, new, 1))

    def add(self, table):
        self.config.write_text(f"{self.config.read_text()}\n{table}\n")

    def command(self, *arguments):
        return [sys.executable, "-m", "linkdesc_assets", "--config", str(self.config), *map(str, arguments)]

    def instance(self):
        import dagster

        return dagster.DagsterInstance.from_config(str(self.folder / "data" / "dagster"))

    def stages(self):
        from linkdesc_assets.assets.catalog import load_project
        from linkdesc_assets.stages.recipes import stage_of

        return {name: stage_of(name) for name in load_project(self.config).nodes}

    def status(self):
        from linkdesc_assets.assets.catalog import load_project
        from linkdesc_assets.stages.status import status

        project = load_project(self.config)
        return status(project.settings, project.nodes)

    def make(self, until="published_model"):
        """Build in this process, with no Dagster. Returns the stages that computed something."""
        settings, computed = self.settings, []
        for name, stage in self.stages().items():
            made = [stage.recipe(settings, key).build() for key in stage.keys(settings)]
            computed += [name] * any(artifact.computed for artifact in made)
            if name == until:
                break
        return computed

    def run(self, *arguments, stdin=b""):
        environment = {name: value for name, value in os.environ.items() if name != "LINKDESC_CONFIG"}
        command = [sys.executable, "-m", "linkdesc_assets", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, env=environment, timeout=300)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def json(self, *arguments, stdin=b""):
        done = self.run(*arguments, "--json", stdin=stdin)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def build(self, *arguments):
        return self.json("build", *arguments)[-1]["assets"]


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def built(tmp_path_factory, tiny_model):
    """The sample, built through the command line. Tests that change anything use `project`."""

    def build(folder):
        Project(folder).config.write_text(SETTINGS.format(model=tiny_model))
        folder.with_suffix(".json").write_text(json.dumps(Project(folder).build()))

    original = made_once(tmp_path_factory, "original", build)
    # Each worker reads a copy: opening Dagster's history writes files, which another worker may be copying or counting.
    project = Project(shutil.copytree(original, tmp_path_factory.mktemp("built") / "copy", symlinks=True))
    project.first_build = json.loads(original.with_suffix(".json").read_text())
    return project


@pytest.fixture
def project(built, tmp_path):
    shutil.copytree(built.folder, tmp_path / "copy", symlinks=True)
    return Project(tmp_path / "copy")


@pytest.fixture(scope="session")
def describer(built):
    from linkdesc_assets import Describer

    return Describer.load(built.folder / "data" / "model", precision="fp32")


@pytest.fixture(scope="session")
def strict_model(built, tmp_path_factory):
    """The built model with SAME_THRESHOLD. The threshold that it learns is too low for its verdicts to be certain."""
    from linkdesc_assets.inference.calibration import Calibration
    from linkdesc_assets.store.artifacts import Recipe, find

    def write(out):
        model.copy_to(out, shutil.copyfile)
        replace(Calibration.load(model.path), same_threshold=SAME_THRESHOLD).save(out)
        return model.info

    model = find(built.folder / "data" / "model")
    return Recipe(tmp_path_factory.mktemp("strict") / "model", 0, write).build().path


@pytest.fixture(scope="session")
def strict_describer(strict_model):
    from linkdesc_assets import Describer

    return Describer.load(strict_model, precision="fp32")
