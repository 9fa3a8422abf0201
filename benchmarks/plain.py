"""What the speed benchmarks compare with: the plain transformers way, batched, sorted by length and on all cores."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from linkdesc_assets.model.hardware import cpu_has, dtype_of, pick_device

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


def sentence_encoders(folder: Path, scratch: Path) -> dict[str, Callable[[Sequence[str]], object]]:
    """Return sentence-transformers in the best float type here, and the ONNX Runtime graph of its int8 back end.

    That back end's own package cannot be installed beside transformers 5, so its steps are taken here: export, dynamic
    quantization, and batches sorted by length. They need `pip install onnx onnxruntime`.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from sentence_transformers import SentenceTransformer

    precision = "bf16" if cpu_has("avx512_bf16") or cpu_has("amx_bf16") else "fp32"
    floats = SentenceTransformer(str(folder), model_kwargs={"dtype": dtype_of(precision)})
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    class Body(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = transformers.AutoModel.from_pretrained(folder, dtype="float32", attn_implementation="eager")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self.network(ids, (1.0 - mask[:, None, None].float()) * -1e4).last_hidden_state

    example = tokenizer(["a b c", "d"], padding=True, return_tensors="pt")
    axes = {name: {0: "texts", 1: "tokens"} for name in ("ids", "mask")}
    files = str(scratch / "fp32.onnx"), str(scratch / "int8.onnx")
    inputs = example.input_ids, example.attention_mask
    torch.onnx.export(Body().eval(), inputs, files[0], input_names=list(axes), dynamic_axes=axes, dynamo=False)
    quantize_dynamic(*files, weight_type=QuantType.QInt8, reduce_range=not cpu_has("avx512_vnni"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(files[1], options, providers=["CPUExecutionProvider"])

    def int8(texts: Sequence[str]) -> None:
        texts = sorted(texts, key=len)
        for first in range(0, len(texts), BATCH):
            batch = tokenizer(texts[first : first + BATCH], padding=True, return_tensors="np")
            [states] = session.run(None, {"ids": batch.input_ids, "mask": batch.attention_mask})
            (states * batch.attention_mask[..., None]).sum(1)

    return {
        f"sentence-transformers in {precision}": partial(floats.encode, batch_size=BATCH),
        "ONNX Runtime in int8": int8,
    }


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
