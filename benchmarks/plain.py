"""What the speed benchmarks compare with: the plain transformers way, batched, sorted by length and on all cores."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from linkdesc_assets.model.hardware import dtype_of, pick_device

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
BATCH = {"cpu": 16, "cuda": 128}[pick_device().type]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Return how long a call takes."""
    started = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def rate(work: Callable[[Sequence], object], items: Sequence) -> float:
    """Return items a second, after a warm-up."""
    work(items[:BATCH])
    return len(items) / seconds(work, items)


def fill_mask(folder: Path, precision: str) -> Callable[[Sequence[str]], object]:
    """Return transformers' fill-mask pipeline, as a function of texts."""
    pipeline = transformers.pipeline("fill-mask", str(folder), dtype=dtype_of(precision), device=pick_device())
    return lambda texts: pipeline(sorted(texts, key=len), top_k=100, batch_size=BATCH)


def masked_lm(folder: Path) -> Callable[[Sequence[str]], None]:
    """Return a function that runs the model in fp32, with its head at every token."""
    network = transformers.AutoModelForMaskedLM.from_pretrained(folder, dtype="float32").to(pick_device())
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def read(texts: Sequence[str]) -> None:
        texts = sorted(texts, key=lambda text: len(tokenizer.tokenize(text)))
        for first in range(0, len(texts), BATCH):
            network(**tokenizer(texts[first : first + BATCH], padding=True, return_tensors="pt").to(network.device))

    return read


class PlainTraining:
    """Trainer on a masked language model, with KL at the labelled spans of its full logits. It gets our batches."""

    def __init__(self, folder: Path, source, vocabulary: np.ndarray) -> None:
        self.network = transformers.AutoModelForMaskedLM.from_pretrained(folder, dtype="float32")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.source = source
        self.vocabulary = torch.tensor(vocabulary, dtype=torch.long, device=pick_device())

    def inputs(self, texts: Sequence, targets: Sequence[int]) -> dict:
        """Return the tokenized texts, with a label of row, token and target for each span that has a target."""
        encoded = self.tokenizer([text.text for text in texts], padding=True, return_offsets_mapping=True)
        offsets = np.array(encoded.pop("offset_mapping"))
        spans = [(row, span) for row, text in enumerate(texts) for span in text.spans]
        labels = [
            (row, int((offsets[row, :, 1] > start).argmax()), target)
            for (row, (start, _)), target in zip(spans, targets, strict=True)
            if target >= 0
        ]
        return {name: torch.tensor(values) for name, values in encoded.items()} | {
            "labels": torch.tensor(labels).view(-1, 3)
        }

    def loss(self, outputs, labels: torch.Tensor, **_: object) -> torch.Tensor:
        """Return the mean KL from the spans' descriptions to the predictions."""
        known = self.source.distributions
        targets = labels[:, 2].cpu().numpy()
        indices, mean = (
            torch.tensor(values[targets], device=labels.device) for values in (known.indices, known.probabilities)
        )
        predicted = (
            outputs.logits[labels[:, 0], labels[:, 1]].float().log_softmax(1).gather(1, self.vocabulary[indices])
        )
        return (torch.xlogy(mean, mean) - mean * predicted).sum(1).mean()

    def train(self, steps: int, precision: str, learning_rate: float) -> float:
        """Return labelled spans a second, after the first step."""
        ends, spans = [], []

        def collate(_: object) -> dict:
            batch = self.source[len(spans) + 1]
            spans.append(len(batch.items))
            return self.inputs(batch.texts, batch.targets)

        class Clock(transformers.TrainerCallback):
            def on_step_end(self, *_: object, **__: object) -> None:
                ends.append(time.perf_counter())

        with tempfile.TemporaryDirectory() as folder:
            options = transformers.TrainingArguments(
                folder,
                max_steps=steps,
                per_device_train_batch_size=1,  # of our batches
                learning_rate=learning_rate,
                warmup_steps=0.06,
                bf16=precision == "bf16",
                use_cpu=pick_device().type == "cpu",
                save_strategy="no",
                report_to=[],
                disable_tqdm=True,
                remove_unused_columns=False,
            )
            trainer = transformers.Trainer(
                self.network, options, collate, [0] * steps, compute_loss_func=self.loss, callbacks=[Clock()]
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.train()
        return sum(spans[1:steps]) / (ends[-1] - ends[0])

    @torch.inference_mode()
    def describe(self, texts: Sequence, targets: Sequence[int]) -> np.ndarray:
        """Return, for each span with a target, a distribution over the descriptions' vocabulary."""
        inputs = {name: values.to(self.network.device) for name, values in self.inputs(texts, targets).items()}
        rows, tokens, _ = inputs.pop("labels").T
        states = self.network.eval().base_model(**inputs).last_hidden_state[rows, tokens]
        return self.network.lm_head(states)[:, self.vocabulary].softmax(1).cpu().numpy()
