"""An asset that needs a GPU: one step finds what is not cached, GPU steps share that, and one step reports.

With nothing to compute there is no GPU step, and so no wait for a GPU worker.
"""

import inspect
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import dagster as dg

from linkdesc_assets.assets import checks
from linkdesc_assets.assets.common import SETTINGS, STAGES, finish, inputs_of, keys_of, options_of, settings_of, step
from linkdesc_assets.assets.executor import CPU_TAGS, GPU, GPU_TAGS
from linkdesc_assets.model.gpus import claim_gpus
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import label


class JsonValues(dg.IOManager):
    """Passes the few values that go between steps, which Dagster's default would pickle."""

    def handle_output(self, context: dg.OutputContext, value: Any) -> None:
        if not context.dagster_type.is_nothing:
            (file := self._file(context)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(value))

    def load_input(self, context: dg.InputContext) -> Any:
        return json.loads(self._file(context.upstream_output).read_text())

    def _file(self, context: Any) -> Path:
        return SETTINGS.data_dir.joinpath("step_values", *context.get_identifier())


def _covered(times: list[list[float]]) -> float:
    """The seconds in which any of the steps ran. Those in which all waited for a GPU do not count."""
    seconds, reached = 0.0, 0.0
    for start, end in sorted(times):
        seconds, reached = seconds + max(end - max(start, reached), 0), max(end, reached)
    return seconds


def gpu_asset(
    name: str, group: str, description: str, more_metadata: Callable[[Settings], dict[str, Any]] = lambda settings: {}
) -> dg.AssetsDefinition:
    stage, specs = STAGES[name], checks.specs(name)
    inputs = {own: dg.In(dg.Nothing) for own in stage.inputs}

    @dg.op(name=f"{name}_plan", ins=inputs, tags=CPU_TAGS, out={"pieces": dg.DynamicOut(), "begun": dg.Out()})
    def plan(context: dg.AssetExecutionContext) -> Iterator[Any]:
        started = time.time()
        with step(name):
            work = stage.plan(settings_of(context), keys_of(context, name))
        for number, (title, piece) in enumerate(work.pieces.items()):
            yield dg.DynamicOutput(piece, f"{number}_{re.sub('[^A-Za-z0-9]', '_', title)}", "pieces")
        yield dg.Output([time.time() - started, work.units], "begun")

    # A step whose process died is tried once more, and goes on from its shards or its checkpoint.
    @dg.op(name=f"{name}_compute", pool=GPU, tags=GPU_TAGS, retry_policy=dg.RetryPolicy(max_retries=1))
    def compute(context: dg.OpExecutionContext, piece: Any) -> list:
        gpus = (settings := settings_of(context)).execution.gpus
        claim = claim_gpus(settings.data_dir / "gpus", gpus, all_of_them=stage.all_gpus)
        with step(label(name, piece if isinstance(piece, str) else "")), claim if gpus > 1 else nullcontext():
            started = time.time()
            stage.compute(settings, piece)
        return [started, time.time()]

    outputs = {"result": dg.Out(dg.Nothing)} | {spec.get_python_identifier(): dg.Out(dg.Nothing) for spec in specs}

    @dg.op(name=f"{name}_report", out=outputs, tags=CPU_TAGS)
    def report(context: dg.AssetExecutionContext, begun: list, computed: list) -> Iterator[Any]:
        planning, units = begun
        metadata, results = finish(context, name, planning + _covered(computed), units)
        yield dg.Output(None, metadata=metadata | more_metadata(settings_of(context)))
        yield from results

    def graph(**upstream: Any) -> Any:
        pieces, begun = plan(**upstream)
        made = report(begun, pieces.map(compute).collect())
        return dict(zip(outputs, made, strict=True)) if specs else made

    parameters = [inspect.Parameter(own, inspect.Parameter.POSITIONAL_OR_KEYWORD) for own in stage.inputs]
    graph.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    ins = {
        own: dg.AssetIn(partition_mapping=mapping, dagster_type=dg.Nothing) for own, mapping in inputs_of(name).items()
    }
    return dg.graph_asset(ins=ins, description=description, **options_of(name, group))(graph)
