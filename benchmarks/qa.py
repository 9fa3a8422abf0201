"""Score and time a built reader beside TF-IDF and a SQuAD model that slides over the page.

    python benchmarks/qa.py linkdesc.toml

Each system gets its best threshold on the test questions, as the official scorer gives it. The sliding reader is
scored in the machine's fastest float precision, and timed in that and in fp32.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import plain
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer

from linkdesc_assets import Answerer
from linkdesc_assets.evaluation.qa_report import nearest
from linkdesc_assets.model.hardware import dtype_of, pick_device, pick_precision
from linkdesc_assets.qa.ensemble import Ensemble
from linkdesc_assets.qa.examples import Example, stored
from linkdesc_assets.qa.model import MASKED_LOGIT
from linkdesc_assets.qa.passages import Passages
from linkdesc_assets.qa.scoring import Guess, mark
from linkdesc_assets.settings import load_settings
from linkdesc_assets.stages.layout import need

SLIDING = "distilbert/distilbert-base-cased-distilled-squad"
WINDOW, OVERLAP, LONGEST = 384, 128, 30  # tokens, as it was trained
System = Callable[[Sequence[Example]], list[Guess]]


def sliding(precision: str) -> System:
    """Return the system that takes a SQuAD model's best span in any window of the page."""
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(SLIDING, dtype=dtype_of(precision))
    network = network.to(pick_device())
    tokenizer = transformers.AutoTokenizer.from_pretrained(SLIDING)

    @torch.inference_mode()
    def guess(example: Example) -> Guess:
        words = example.page.words((0, example.page.size))  # spaced as people write, which is what it learned on
        options = {"max_length": WINDOW, "stride": OVERLAP, "return_overflowing_tokens": True, "padding": True}
        inputs = tokenizer(
            f"{example.question}?", "".join(words), truncation="only_second", return_tensors="pt", **options
        )
        output = network(*(inputs[name].to(network.device) for name in ("input_ids", "attention_mask")))
        in_page = torch.tensor([[side == 1 for side in encoding.sequence_ids] for encoding in inputs.encodings])
        starts, ends = (logits.float().cpu().masked_fill(~in_page, MASKED_LOGIT) for logits in output[:2])
        width = starts.shape[1]
        is_span = torch.ones(width, width).triu().tril(LONGEST) > 0
        scores = (starts[:, :, None] + ends[:, None]).masked_fill(~is_span, MASKED_LOGIT)
        window, first, last = np.unravel_index(scores.argmax().item(), scores.shape)
        offsets = inputs.encodings[window].offsets
        score = scores.max().item()
        edges = np.searchsorted(np.cumsum(list(map(len, words))), [offsets[first][0], offsets[last][1] - 1], "right")
        span = int(edges[0]), int(edges[1]) + 1
        holding = example.holding(span)
        return Guess(None if holding is None else example.candidates[holding], score, span, score)

    return lambda examples: list(map(guess, examples))


def by_corpus(examples: Sequence[Example]) -> list[Guess]:
    """Return guesses by TF-IDF with the IDF of all pages' paragraphs, where the report's has that of one page."""
    texts = [list(map(example.page.source, example.candidates)) for example in examples]
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit({text for page in texts for text in page})
    cosines = [
        (vectorizer.transform(page) @ vectorizer.transform([example.question]).T).toarray()[:, 0]
        for example, page in zip(examples, texts, strict=True)
    ]
    return [Guess(example.candidates[row.argmax()], row.max()) for example, row in zip(examples, cosines, strict=True)]


def ours(ensemble: Ensemble, models: int, shortlist: int, examples: Sequence[Example]) -> list[Guess]:
    """Return the guesses of the ensemble's first `models` members."""
    tokens = ensemble.passages.tokens
    part = Ensemble(ensemble.members[:models], Passages(tokens.tokenizer, tokens.limit), shortlist)
    return list(part.guesses((example.question, example.page, example.candidates) for example in examples))


def main(config: Path, timed: int, only: str | None) -> None:
    """Print each system's speed and F1."""
    settings = load_settings(config)
    fastest = pick_precision("auto", pick_device())
    examples = list(stored(need(settings, "qa_examples").path / "test.parquet"))
    ensemble = Answerer.load(need(settings, "qa_thresholds").path).ensemble
    systems: dict[str, System] = {f"sliding, {fastest}": sliding(fastest), "one model": partial(ours, ensemble, 1, 0)}
    if (count := len(ensemble.members)) > 1:
        systems[f"{count} models, cascade"] = partial(ours, ensemble, count, ensemble.shortlist)
        systems[f"{count} models, in full"] = partial(ours, ensemble, count, 0)
    if only != "scores":
        rates = {}
        for name, system in ({"sliding, fp32": sliding("fp32")} | systems).items():
            system(examples[-3:])
            rates[name] = timed / plain.seconds(system, examples[:timed])
            print(
                f"{name:20} {rates[name]:.2f} questions a second, {rates[name] / rates['sliding, fp32']:.1f}×",
                flush=True,
            )
    if only != "times":
        print(f"{len(examples)} pages of at least {min(len(example.candidates) for example in examples)} candidates")
        baselines = {"TF-IDF, by page": lambda batch: list(map(nearest, batch)), "TF-IDF, by corpus": by_corpus}
        for name, system in (baselines | systems).items():
            long, short = mark(zip(examples, system(examples), strict=True))
            print(f"{name:20} long F1 {long.best.f1:.3f}, short F1 {short.best.f1:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--timed", type=int, default=30, help="pages that are timed")
    parser.add_argument("--only", choices=["scores", "times"])
    main(**vars(parser.parse_args()))
