"""Pretrained models: where their files are, which revision they are, and loading them."""

import json
import math
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.pretrained_files import ModelFiles, check_token_count, has_tokenizer, unfit, weight_files
from linkdesc_assets.store.hashing import digest_of

LONGEST_TIMEOUT = 86_400  # seconds. The hub's client overflows on a setting that stands for "never"
_FILES = ["config.json", "model*.safetensors*", "tokenizer*.json", "special_tokens_map.json", "vocab.*", "merges.txt"]
_UNREAD = re.compile(r"(^|\.)(pooler|decoder\.(layers|embed_positions|layernorm_embedding))\.")  # parts of a body


@dataclass(frozen=True)
class Pretrained:
    """A model on disk has a revision: its commit on the hub, or a digest of a local folder's files."""

    folder: Path
    revision: str

    @property
    def vocabulary_size(self) -> int:
        """Return the number of tokens that the model has embeddings for."""
        return json.loads((self.folder / "config.json").read_bytes())["vocab_size"]


def locate(name: str) -> Pretrained:
    """Return a folder's model or a Hugging Face one. The hub is asked only for a model that is not whole on disk."""
    folder = local_folder(name) or download(name, allow_patterns=_FILES)
    if not _has_weights(folder):
        raise LinkdescError(f"{name} is not a model with a config.json and all of its safetensors weights")
    if not Path(name).is_absolute():
        return Pretrained(folder, folder.name)
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern) if file.is_file())
    return Pretrained(folder, _digest(tuple((file, file.stat().st_mtime_ns) for file in files)))


def local_folder(name: str) -> Path | None:
    """Return the model's folder, or None for a Hugging Face model that has files yet to be downloaded."""
    if Path(name).is_absolute():
        return Path(name)
    hub = _hub()
    try:
        # Where the hub's list of files is cached too, this fails unless the tokenizer's have all arrived.
        folder = Path(hub.snapshot_download(name, allow_patterns="tokenizer*.json", local_files_only=True))
    except OSError, ValueError:
        return None
    return folder if _has_weights(folder) and has_tokenizer(folder) else None


def download(name: str, **options: Any) -> Path:
    """Return the folder of a Hugging Face model, after fetching what the cache lacks of it."""
    try:
        return Path(_hub().snapshot_download(name, **options))
    except Exception as error:  # the hub's errors share no base class
        raise LinkdescError(f"cannot get the model {name}: {_first_line(error)}") from error


def _hub() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    return huggingface_hub


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@cache
def _digest(files: tuple[tuple[Path, int], ...]) -> str:
    return digest_of(file for file, _ in files)


def _has_weights(folder: Path) -> bool:
    return all(file.is_file() for file in [folder / "config.json", *weight_files(folder)])


def load_masked_lm(model: Pretrained, *, whole_head: bool = False, depth: float = 1) -> tuple[Any, Any]:
    """Return the masked language model in fp32, and its tokenizer. A head that is to be trained may start random."""
    transformers = _quiet_transformers()
    config, tokenizer = _load_config_and_tokenizer(model.folder, depth)
    if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        raise LinkdescError(f"a {config.model_type} model is no masked language model")
    if config.is_encoder_decoder:
        config.decoder_layers = 0  # only the encoder reads
    return _load_weights(transformers.AutoModelForMaskedLM, model.folder, whole_head, config=config).eval(), tokenizer


def load_with_tokenizer(model: Pretrained, depth: float) -> tuple[Any, Any]:
    """Return the model in fp32, with no head and only the lowest share `depth` of its layers, and its tokenizer."""
    config, tokenizer = _load_config_and_tokenizer(model.folder, depth)
    if config.is_encoder_decoder:
        config.decoder_layers = 0  # only the encoder reads
    return _load_weights(_quiet_transformers().AutoModel, model.folder, whole_head=True, config=config), tokenizer


def load_for_answers(model: Pretrained) -> tuple[Any, Any, Any]:
    """Return the model with no head, its layer of start and end logits if it was tuned on SQuAD, and its tokenizer."""
    config, tokenizer = _load_config_and_tokenizer(model.folder)
    if "ForQuestionAnswering" not in str(config.architectures):
        return load_body(model.folder), None, tokenizer
    network = _load_weights(_quiet_transformers().AutoModelForQuestionAnswering, model.folder, whole_head=True)
    return network.base_model, getattr(network, "qa_outputs", None), tokenizer


def load_body(folder: Path) -> Any:
    """Return a model with no head, in fp32."""
    return _load_weights(_quiet_transformers().AutoModel, folder, whole_head=True)


def _load_config_and_tokenizer(folder: Path, depth: float = 1) -> tuple[Any, Any]:
    ModelFiles(folder)  # refuses a folder that is not whole
    transformers = _quiet_transformers()
    config = _load(transformers.AutoConfig, folder)
    if depth < 1:
        config.num_hidden_layers = math.ceil(depth * config.num_hidden_layers)
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: config.num_hidden_layers]
    tokenizer = _load(transformers.AutoTokenizer, folder)
    unused = sum(token_id >= config.vocab_size for token_id in set(tokenizer.all_special_ids))
    check_token_count(folder, len(tokenizer), config.vocab_size, unused)
    return config, tokenizer


def _load_weights(auto_class: Any, folder: Path, whole_head: bool, **options: Any) -> Any:
    """Return the network, unless transformers has filled in random weights for some that the files lack."""
    options |= {"dtype": "float32", "use_safetensors": True, "ignore_mismatched_sizes": True}
    network, report = _load(auto_class, folder, output_loading_info=True, **options)
    if mismatched := [name for name, *_ in report["mismatched_keys"]]:
        raise unfit(folder, f"has weights for {min(mismatched)} that do not fit its config.json")
    required = "" if whole_head else f"{network.base_model_prefix}."
    if missing := [name for name in report["missing_keys"] if name.startswith(required) and not _UNREAD.search(name)]:
        raise unfit(folder, f"lacks weights for {min(missing)}")
    return network


def _load(auto_class: Any, folder: Path, **options: Any) -> Any:
    try:
        return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # the errors of transformers and its libraries share no base class
        raise unfit(folder, f"cannot be loaded: {_first_line(error)}") from error


def _quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def head_parts(network: Any) -> tuple[Any, Any, Any]:
    """Return the head's dense layer, layer norm and vocabulary projection. Only BERT's kind has the first two."""
    from torch import nn

    decoder = network.get_output_embeddings()
    body = {*network.base_model.modules(), decoder}
    head = [module for module in network.modules() if module not in body]
    dense, norm = ([module for module in head if isinstance(module, kind)] for kind in (nn.Linear, nn.LayerNorm))
    return (dense[0], norm[0], decoder) if len(dense) == len(norm) == 1 else (None, None, decoder)
