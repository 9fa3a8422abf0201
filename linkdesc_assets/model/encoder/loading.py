"""Encoders and their tokenizers: from a pretrained model, and to and from a folder of ours."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers

from linkdesc_assets.model.encoder.base import Encoder
from linkdesc_assets.model.encoder.bert import Bert, is_bert
from linkdesc_assets.model.encoder.transformers_encoder import TransformersEncoder
from linkdesc_assets.model.encoder.weights import Weights
from linkdesc_assets.model.pretrained import load_body


def encoder_of(body: Any) -> Encoder:
    """Return the encoder for a transformers model with no head. None of its weights requires a gradient."""
    config = body.config.to_diff_dict()
    return Bert(config, body.state_dict()) if is_bert(config) else TransformersEncoder(body)


def composing(tokenizer: Any) -> Tokenizer:
    """Return the core of a transformers tokenizer, made to read decomposed accents as composed ones."""
    core = tokenizer.backend_tokenizer
    core.normalizer = normalizers.Sequence([normalizers.NFC(), *filter(None, [core.normalizer])])
    return core


def save_encoder(encoder: Encoder, tokenizer: Tokenizer, folder: Path) -> None:
    """Write the encoder and its tokenizer into a model's folder."""
    encoder.save(folder / "encoder")
    tokenizer.save(str(folder / "encoder" / "tokenizer.json"), pretty=False)


def load_encoder(folder: Path) -> Encoder:
    """Return an encoder for reading only, which no longer depends on its files."""
    config = json.loads((folder / "encoder" / "config.json").read_bytes())
    if is_bert(config):
        return Bert(config, Weights(folder / "encoder" / "model.safetensors"), read_only=True)
    body = load_body(folder / "encoder")
    for tensor in [*body.parameters(), *body.buffers()]:
        tensor.data = tensor.data.clone()  # transformers leaves them mapped
    return TransformersEncoder(body)


def load_tokenizer(folder: Path) -> Tokenizer:
    """Return the tokenizer in a model's folder."""
    return Tokenizer.from_file(str(folder / "encoder" / "tokenizer.json"))
