"""The teacher: a frozen masked language model that fills the masks of a prompt about a mention."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch
from torch.nn import functional

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.hardware import Shrinking, split
from linkdesc_assets.packing import encode
from linkdesc_assets.pretrained import Pretrained, head_parts, load_masked_lm
from linkdesc_assets.sections import MASK
from linkdesc_assets.spans import Mention
from linkdesc_assets.store.schemas import TEACHER_CACHE
from linkdesc_assets.tokens import Tokens, token_limit
from linkdesc_assets.windows import around

MASKS_AT_ONCE = 128  # for the vocabulary head, whose output is a quarter of a million numbers a mask


class Teacher:
    def __init__(self, model: Pretrained, top_k: int, device: torch.device, dtype: torch.dtype) -> None:
        network, tokenizer = load_masked_lm(model)
        self.dense, self.norm, decoder = head_parts(network)
        if self.dense is None:
            raise LinkdescError(
                f"a {network.config.model_type} model cannot teach: use one of BERT's or RoBERTa's kind"
            )
        # Shifting every row alike changes no probability, and brings logits near zero, where bf16 is precise.
        self.weight = (decoder.weight - decoder.weight.mean(0)).detach().to(device, dtype)
        self.bias = decoder.bias.detach().to(device, copy=True)
        self.body = network.base_model.to(device, dtype)
        self.dense.to(device)
        self.norm.to(device)
        self.tokens = Tokens(tokenizer.backend_tokenizer, token_limit(network.config))
        self.mask, self.mask_id = tokenizer.mask_token, tokenizer.mask_token_id
        self.top_k = min(top_k, len(self.weight) - 1)
        self.device, self.shrinking = device, Shrinking()

    def answer(self, questions: Sequence[tuple[str, Mention]]) -> pa.Array:
        """For each prompt and mention, the top tokens at each of the prompt's masks."""
        return self.shrinking.fit(
            lambda pieces: pa.concat_arrays(map(self._answer, split(questions, pieces))), len(questions)
        )

    @torch.inference_mode()
    def _answer(self, questions: Sequence[tuple[str, Mention]]) -> pa.Array:
        rows = self._encode(questions)
        masks = np.cumsum([0, *(prompt.count(MASK) for prompt, _ in questions)])
        states = torch.empty(masks[-1], self.dense.in_features, device=self.device)
        for hidden, starts in encode(self.body, rows):
            places = np.concatenate([np.arange(masks[index], masks[index + 1]) for index, _ in starts])
            at_masks = np.concatenate(
                [start + np.flatnonzero(np.equal(rows[index], self.mask_id)) for index, start in starts]
            )
            states[places] = hidden[at_masks].float()
        parts = zip(*map(self._head, states.split(MASKS_AT_ONCE)), strict=True)
        tokens, logits, normalizer, rest = (torch.cat(part).cpu().numpy() for part in parts)
        offsets = np.arange(len(tokens) + 1) * self.top_k
        answers = pa.StructArray.from_arrays(
            [*(pa.ListArray.from_arrays(offsets, top.ravel()) for top in (tokens, logits)), normalizer, rest],
            fields=list(TEACHER_CACHE.field("answers").type.value_type),
        )
        return pa.ListArray.from_arrays(masks, answers)

    def _head(self, states: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Top tokens, their logits, the log normalizer, and the logit that gives the other tokens their mass."""
        states = self.norm(functional.gelu(self.dense(states)))
        logits = torch.add(functional.linear(states.to(self.weight.dtype), self.weight), self.bias)
        top, tokens = logits.topk(self.top_k)
        edge = top[:, -1:]
        rest = logits.scatter_(1, tokens, -torch.inf).sub_(edge).exp_().sum(1).log() + edge[:, 0]
        normalizer = torch.logaddexp(top.logsumexp(1), rest)
        return tokens.int(), top, normalizer, rest - np.log(logits.shape[1] - self.top_k)

    def _encode(self, questions: Sequence[tuple[str, Mention]]) -> list[list[int]]:
        """Token ids. A mention too long for the model loses context, and then its own end; never its prompt."""
        texts = [self._fill(*question) for question in questions]
        rows = [encoding.ids for encoding in self.tokens.tokenizer.encode_batch_fast(texts)]
        for index, (prompt, mention) in enumerate(questions):
            reach = len(mention.text)
            while len(rows[index]) > self.tokens.limit:
                if not (reach := reach // 2):
                    raise LinkdescError(f"the prompt {prompt!r} is longer than the teacher can read")
                short = around(mention._replace(end=min(mention.end, mention.start + reach)), reach)
                rows[index] = self.tokens.tokenizer.encode(self._fill(prompt, short)).ids
        return rows

    def _fill(self, prompt: str, mention: Mention) -> str:
        text = self.tokens.defuse(mention.text)
        before, span, after = text[: mention.start], text[mention.start : mention.end], text[mention.end :]
        return prompt.replace(MASK, self.mask).format(text=text, before=before, span=span, after=after)
