"""The teacher: a frozen masked language model that fills the masks of a prompt about a mention."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.nn import functional

from linkdesc_assets.descriptions.cache import TeacherCache
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.encoder.kernels import fused_attention
from linkdesc_assets.model.encoder.loading import composing, encoder_of
from linkdesc_assets.model.encoder.search import Search
from linkdesc_assets.model.hardware import OomBatchSplitter, dtype_of, split
from linkdesc_assets.model.pretrained import Pretrained, head_parts, load_masked_lm
from linkdesc_assets.model.pretrained_files import ModelFiles
from linkdesc_assets.model.tokens import Tokens
from linkdesc_assets.runtime.progress import progress
from linkdesc_assets.store.schemas import TEACHER_CACHE
from linkdesc_assets.text.spans import MASK, Mention
from linkdesc_assets.text.windows import around

ROWS_IN_CACHE = 4  # of a quarter of a million logits each


class Teacher:
    def __init__(self, model: Pretrained, top_k: int, device: torch.device, precision: str) -> None:
        ModelFiles(model.folder).require_teacher()
        network, tokenizer = load_masked_lm(model, whole_head=True)
        dense, norm, decoder = head_parts(network.requires_grad_(False))
        if dense is None:
            raise LinkdescError(
                f"a {network.config.model_type} model cannot teach: use one of BERT's or RoBERTa's kind"
            )
        # Shifting every row alike changes no probability, and brings logits near zero, where few bits are precise.
        weight = (decoder.weight - decoder.weight.mean(0)).to(dtype_of(precision))
        self.vocabulary = Search(weight, decoder.bias.data, device, precision)
        self.encoder = encoder_of(network.base_model).place(device, precision)
        self.dense, self.norm = dense.to(device), norm.to(device)
        self.tokens = Tokens(composing(tokenizer), self.encoder.limit)
        self.mask = tokenizer.mask_token
        self.mask_id = tokenizer.mask_token_id
        self.top_k = min(top_k, len(weight) - 1)
        self.device = device
        self.precision = precision
        self.splitter = OomBatchSplitter()
        # While a GPU computes one shard, another is tokenized and a third is written.
        self.shards_at_once = 3 if device.type == "cuda" else 1

    def answer_shards(self, shards: Sequence[Path], cache: TeacherCache) -> None:
        """Move each shard of questions into the cache, with its answers."""

        def move(shard: Path) -> int:
            table = pq.read_table(shard)
            rows = zip(*table.drop_columns("key").to_pydict().values(), strict=True)
            cache.add(self.precision, table["key"], self.answer([(prompt, Mention(*rest)) for prompt, *rest in rows]))
            shard.unlink(missing_ok=True)
            return len(table)

        total = sum(pq.read_metadata(shard).num_rows for shard in shards)
        with (
            fused_attention(),  # or each thread would undo it for the others
            progress(desc="teacher", total=total, unit=" prompts") as bar,
            ThreadPoolExecutor(self.shards_at_once) as pool,
        ):
            for count in pool.map(move, shards) if self.shards_at_once > 1 else map(move, shards):
                bar.update(count)

    def answer(self, questions: Sequence[tuple[str, Mention]]) -> pa.Array:
        """Return, for each prompt and mention, the top tokens at each of the prompt's masks."""
        rows = self.encode(questions)

        def work(pieces: int) -> list[np.ndarray]:
            return [
                torch.cat(part).cpu().numpy() for part in zip(*map(self.fill_masks, split(rows, pieces)), strict=True)
            ]

        tokens, logits, normalizer, rest = self.splitter.fit(work, len(rows))
        offsets = np.arange(len(tokens) + 1) * self.top_k
        answers = pa.StructArray.from_arrays(
            [*(pa.ListArray.from_arrays(offsets, top.ravel()) for top in (tokens, logits)), normalizer, rest],
            fields=list(TEACHER_CACHE.field("answers").type.value_type),
        )
        return pa.ListArray.from_arrays(np.cumsum([0, *(prompt.count(MASK) for prompt, _ in questions)]), answers)

    @torch.inference_mode()
    def fill_masks(self, rows: Sequence[list[int]]) -> list[torch.Tensor]:
        """Return each mask's top tokens, their logits, the log normalizer, and one logit for each other token."""
        masks = np.flatnonzero(np.fromiter(chain.from_iterable(rows), np.int32) == self.mask_id)
        states = self.norm(functional.gelu(self.dense(self.encoder.states(rows, masks).float())))
        return list(map(torch.cat, zip(*map(self._head, states.split(self.vocabulary.at_once)), strict=True)))

    def _head(self, states: torch.Tensor) -> tuple[torch.Tensor, ...]:
        top, tokens, logits = self.vocabulary.top(states, self.top_k)
        edge = top[:, -1:]
        size = ROWS_IN_CACHE if states.is_cpu else len(states)
        parts = zip(logits.scatter_(1, tokens, -torch.inf).split(size), edge.split(size), strict=True)
        rest = torch.cat([part.float().sub_(edges).exp_().sum(1) for part, edges in parts]).log() + edge[:, 0]
        normalizer = torch.logaddexp(top.logsumexp(1), rest)
        return tokens.int(), top, normalizer, rest - np.log(logits.shape[1] - self.top_k)

    def encode(self, questions: Sequence[tuple[str, Mention]]) -> list[list[int]]:
        """Return token ids. A mention too long for the model loses context, and then its end; never its prompt."""
        texts = [self.text_of(*question) for question in questions]
        rows = [encoding.ids for encoding in self.tokens.tokenizer.encode_batch_fast(texts)]
        for index, (prompt, mention) in enumerate(questions):
            reach = len(mention.text)
            while len(rows[index]) > self.tokens.limit:
                if not (reach := reach // 2):
                    raise LinkdescError(f"the prompt {prompt!r} is longer than the teacher can read")
                short = around(mention._replace(end=min(mention.end, mention.start + reach)), reach)
                rows[index] = self.tokens.tokenizer.encode(self.text_of(prompt, short)).ids
        return rows

    def text_of(self, prompt: str, mention: Mention) -> str:
        """Return the prompt, filled in with the mention."""
        text = self.tokens.defuse(mention.text)
        before = text[: mention.start]
        span = text[mention.start : mention.end]
        after = text[mention.end :]
        return prompt.replace(MASK, self.mask).format(text=text, before=before, span=span, after=after)
