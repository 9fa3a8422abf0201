"""Checks of a pretrained model's folder, from its JSON files and the headers of its weights. They import no torch."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from linkdesc_assets.errors import LinkdescError

# Embeddings can have spare rows, which no token uses: up to this many, or this share.
SPARE_ROWS, SPARE_SHARE = 128, 0.04
_TOKENIZERS = (["tokenizer.json"], ["vocab.txt"], ["vocab.json", "merges.txt"], ["*.model"])
# The weight matrices in a layer, layer norms among them. Loading checks the layers of other model types.
_MATRICES = dict.fromkeys(["bart", "bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"], 8)
_MATRIX = re.compile(r"(?:encoder|transformer)\.layers?\.(\d+)\..*\.(?:weight|gamma)$")
_EMBEDDINGS = re.compile(r"(word_embeddings|shared|embed_tokens|tok_embeddings)\.weight$")
_HEAD = re.compile(r"(lm_head|predictions|^head)\..*(dense|transform).*\.weight$|^vocab_transform\.weight$")


def unfit(folder: Path, fault: str) -> LinkdescError:
    """Return the error for a model's fault."""
    return LinkdescError(f"the model in {folder} {fault}")


def weight_files(folder: Path) -> list[Path]:
    """Return the files that transformers reads weights from, present or not."""
    single, index = folder / "model.safetensors", folder / "model.safetensors.index.json"
    if single.exists() or not index.exists():
        return [single]
    if not isinstance(shards := _read_json(index).get("weight_map"), dict):
        raise unfit(folder, f"has a damaged {index.name}")
    return [folder / name for name in sorted(set(map(str, shards.values())))]


def has_tokenizer(folder: Path) -> bool:
    """Return whether the folder has all the files of some tokenizer."""
    return any(all(any(map(Path.is_file, folder.glob(name))) for name in names) for names in _TOKENIZERS)


def check_token_count(folder: Path, tokens: int, rows: int, unused: int = 0) -> None:
    """Refuse a tokenizer whose number of tokens shows that it is another model's. The `unused` ones need no row."""
    if not -unused <= rows - tokens <= max(SPARE_ROWS, SPARE_SHARE * rows):
        raise unfit(folder, f"has a tokenizer of {tokens:,} tokens, which does not fit its weights for {rows:,}")


class ModelFiles:
    """Opens a folder with a config, whole weights, and a tokenizer that fits them, and refuses any other."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = _read_json(folder / "config.json")
        if not (isinstance(self.config.get("model_type"), str) and isinstance(self.config.get("vocab_size"), int)):
            raise unfit(folder, "has no model_type and vocab_size in its config.json")
        self.shapes = {name: shape for file in weight_files(folder) for name, shape in _read_shapes(file).items()}
        self._check_weights()
        if not has_tokenizer(folder):
            raise unfit(folder, "has no tokenizer files: save its tokenizer there too")
        self.tokenizer_config = {
            key: value
            for name in ("special_tokens_map.json", "tokenizer_config.json")
            if (folder / name).exists()
            for key, value in _read_json(folder / name).items()
        }
        self.tokenizer = self._read_tokenizer()

    def require_tokenizer_json(self) -> None:
        """Refuse a model whose tokenizer only transformers can load."""
        if not self.tokenizer:
            raise unfit(self.folder, "has no tokenizer.json: transformers' save_pretrained writes one")

    def require_masked_lm(self) -> None:
        """Refuse a model that cannot fill a mask. An encoder-decoder's head is its embeddings."""
        if not (self.config.get("is_encoder_decoder") or any(map(_HEAD.search, self.shapes))):
            raise unfit(self.folder, "has no masked-language-model head in its weights")
        if not self._has_mask():
            raise unfit(self.folder, "has no mask token")

    def require_backbone(self) -> None:
        """Refuse a student's backbone of another kind, such as GPT-2. It needs no head: the student trains one."""
        if self.config["model_type"] not in _MATRICES and not self._has_mask():
            raise unfit(self.folder, f"is a {self.config['model_type']} model, and no masked language model")

    def require_teacher(self) -> None:
        """Refuse a model that is not an encoder with a masked-language-model head and a tokenizer.json."""
        if self.config.get("is_encoder_decoder"):
            kind = self.config["model_type"]
            raise unfit(self.folder, f"is a {kind} model, which cannot teach: use one of BERT's or RoBERTa's kind")
        self.require_masked_lm()
        self.require_tokenizer_json()

    def _check_weights(self) -> None:
        size, kind = self.config["vocab_size"], self.config["model_type"]
        rows = {shape[0] for name, shape in self.shapes.items() if shape and _EMBEDDINGS.search(name)}
        if rows - {size}:
            raise unfit(self.folder, f"has weights for {max(rows - {size}):,} tokens, and a config.json for {size:,}")
        if kind not in _MATRICES:
            return
        matrices = defaultdict[int, int](int)
        for match in filter(None, map(_MATRIX.search, self.shapes)):
            matrices[int(match[1])] += 1
        depths = [self.config[key] for key in ("encoder_layers", "n_layers", "num_hidden_layers") if key in self.config]
        lacking = [f"layer {layer}" for layer in range(min(depths, default=1)) if matrices[layer] < _MATRICES[kind]]
        if lacking or not rows:
            raise unfit(self.folder, f"lacks weights for {lacking[0] if lacking else 'its embeddings'}")

    def _read_tokenizer(self) -> Tokenizer | None:
        """Return the one in tokenizer.json. Loading checks the fit of a SentencePiece model."""
        size = self.config["vocab_size"]
        vocab_txt, vocab_json = self.folder / "vocab.txt", self.folder / "vocab.json"
        if not (file := self.folder / "tokenizer.json").exists():
            if vocab_txt.exists() or vocab_json.exists():
                tokens = len(vocab_txt.read_bytes().splitlines() if vocab_txt.exists() else _read_json(vocab_json))
                check_token_count(self.folder, tokens, size)
            return None
        try:
            tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # the library raises no narrower class
            raise unfit(self.folder, f"has a damaged {file.name}: {error}") from None
        # A special token can be past the last row, as the mask is in BART's summarizers. No text turns into one.
        unused = sum(number >= size and token.special for number, token in tokenizer.get_added_tokens_decoder().items())
        check_token_count(self.folder, tokenizer.get_vocab_size(), size, unused)
        return tokenizer

    def _has_mask(self) -> bool:
        generic = self.tokenizer_config.get("tokenizer_class") in ("PreTrainedTokenizerFast", "TokenizersBackend")
        mask = self.tokenizer_config.get("mask_token", None if generic else ["<mask>", "[MASK]"])  # a class's default
        if not (mask and self.tokenizer):
            return bool(mask)
        names = mask if isinstance(mask, list) else [mask.get("content") if isinstance(mask, dict) else mask]
        token_ids = [self.tokenizer.token_to_id(str(name)) for name in names]
        return any(token_id is not None and token_id < self.config["vocab_size"] for token_id in token_ids)


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return {**json.loads(file.read_bytes())}
    except FileNotFoundError, NotADirectoryError:
        raise unfit(file.parent, f"has no {file.name}") from None
    except ValueError, TypeError:
        raise unfit(file.parent, f"has a damaged {file.name}") from None


def _read_shapes(file: Path) -> dict[str, list[int]]:
    if not file.is_file():
        raise unfit(file.parent, f"lacks the safetensors weights {file.name}")
    try:
        with safe_open(file, "numpy") as weights:
            return {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
    except SafetensorError:
        raise unfit(file.parent, f"has a {file.name} that is cut short or damaged") from None
