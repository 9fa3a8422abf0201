"""Pretrained models: where their files are, which revision they are, and loading them."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.store.artifacts import digest_of

_FILES = ["config.json", "model*.safetensors*", "tokenizer*.json", "special_tokens_map.json", "vocab.*", "merges.txt"]


@dataclass(frozen=True)
class Pretrained:
    folder: Path
    revision: str

    @property
    def vocabulary_size(self) -> int:
        return json.loads((self.folder / "config.json").read_bytes())["vocab_size"]


def locate(name: str) -> Pretrained:
    """A folder, or a Hugging Face model. The hub is asked only for a model that is not in its local cache."""
    if (folder := Path(name)).is_absolute():
        files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
        if not _has_weights(folder):
            raise LinkdescError(f"{name} is not a folder with a model's config.json and safetensors weights")
        return Pretrained(folder, _digest(tuple((file, file.stat().st_mtime_ns) for file in files)))

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if not (isinstance(cached, str) and _is_whole(folder := Path(cached).parent)):
            folder = Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # the hub's errors share no base class
        raise LinkdescError(f"cannot get the model {name}: {str(error).strip().splitlines()[0]}") from error
    if not _has_weights(folder):
        raise LinkdescError(f"the model {name} has no safetensors weights")
    return Pretrained(folder, folder.name)


@cache
def _digest(files: tuple[tuple[Path, int], ...]) -> str:
    return digest_of(file for file, _ in files)


def _is_whole(folder: Path) -> bool:
    """Another program may have fetched only the weights."""
    return _has_weights(folder) and any(file.name.startswith(("tokenizer.json", "vocab.")) for file in folder.iterdir())


def _has_weights(folder: Path) -> bool:
    return (folder / "config.json").exists() and any(folder.glob("model*.safetensors"))


def load_masked_lm(model: Pretrained) -> tuple[Any, Any]:
    """The masked language model in fp32, and its tokenizer."""
    transformers = _quiet_transformers()
    config = transformers.AutoConfig.from_pretrained(model.folder)
    if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise LinkdescError(f"a {config.model_type} model is no masked language model")
    if config.is_encoder_decoder:
        config.decoder_layers = 0  # only the encoder reads
    network = transformers.AutoModelForMaskedLM.from_pretrained(
        model.folder, config=config, dtype="float32", use_safetensors=True
    )
    return network.eval(), transformers.AutoTokenizer.from_pretrained(model.folder)


def load_for_answers(model: Pretrained) -> tuple[Any, Any, Any]:
    """The model with no head, its layer of start and end logits if it was tuned on SQuAD, and its tokenizer."""
    transformers = _quiet_transformers()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder)
    if "ForQuestionAnswering" not in str(transformers.AutoConfig.from_pretrained(model.folder).architectures):
        return load_body(model.folder), None, tokenizer
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(
        model.folder, dtype="float32", use_safetensors=True
    )
    return network.base_model, getattr(network, "qa_outputs", None), tokenizer


def load_body(folder: Path) -> Any:
    """A model with no head, in fp32."""
    return _quiet_transformers().AutoModel.from_pretrained(folder, dtype="float32", use_safetensors=True)


def _quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def head_parts(network: Any) -> tuple[Any, Any, Any]:
    """The head's dense layer, layer norm and vocabulary projection. Only BERT's kind has the first two."""
    from torch import nn

    decoder = network.get_output_embeddings()
    body = {*network.base_model.modules(), decoder}
    head = [module for module in network.modules() if module not in body]
    dense, norm = ([module for module in head if isinstance(module, kind)] for kind in (nn.Linear, nn.LayerNorm))
    return (dense[0], norm[0], decoder) if len(dense) == len(norm) == 1 else (None, None, decoder)
