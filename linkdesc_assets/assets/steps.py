"""An asset's steps: one finds what is out of date, one for each piece computes it, and one records the asset.

With nothing to compute there is no step that needs a GPU, and so no wait for a GPU worker.
"""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from linkdesc_assets.assets import checks, events
from linkdesc_assets.assets.options import CPU_TAGS, GPU, GPU_TAGS
from linkdesc_assets.assets.outcomes import Effort, finish
from linkdesc_assets.assets.project import Project, ProjectResource
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.model.gpus import claim_gpus
from linkdesc_assets.runtime.cores import end_with_parent
from linkdesc_assets.stages.failures import Source
from linkdesc_assets.stages.layout import label
from linkdesc_assets.stages.preflight import use_device
from linkdesc_assets.stages.recipes import stage_of

VALUES = "linkdesc_step_values"  # the key of their IO manager


class StepValues(dg.IOManager):
    """Passes the few values that go between steps as JSON in the data folder, where every worker finds them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def handle_output(self, context: dg.OutputContext, value: Any) -> None:
        (file := self.folder.joinpath(*context.get_identifier())).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(value))

    def load_input(self, context: dg.InputContext) -> Any:
        assert context.upstream_output
        return json.loads(self.folder.joinpath(*context.upstream_output.get_identifier()).read_text())


def materialize(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Build an asset with no partitions in this one step, and return its result."""
    name = context.asset_key.to_user_string()
    with _step(context, project, name) as begun:
        [outcome] = finish(begun, name, list(stage_of(name).keys(begun.settings)), Effort())
        return dg.MaterializeResult(
            metadata=outcome.metadata,
            data_version=dg.DataVersion(outcome.data_version),
            tags=events.code_version_tag(outcome.code_version),
            check_results=checks.evaluate(begun, name),
        )


def in_steps(name: str, *dependencies: Any) -> Any:
    """Return the outputs of the graph that builds the asset of this name, after its dependencies."""
    after = {f"after_{number}": dependency for number, dependency in enumerate(dependencies)}
    pieces, planned = _plan(name, len(dependencies))(**after)
    record, compute = _record(name), _compute(name)
    recorded = record(planned, pieces.map(compute).collect())
    if not checks.checks_on(name):
        return recorded
    outputs = dict(zip(record.outs, recorded, strict=True))
    if isinstance(stage_of(name), Source):
        outputs[checks.output_name(name, checks.SOURCES_READ)] = _verdict(name)(after=outputs.pop("recorded"))
    return outputs


@contextmanager
def _step(context: Any, project: Project, name: str) -> Iterator[Project]:
    """Yield the project when it is this run's turn. A user's mistake fails the step in one line, with no retry."""
    end_with_parent()
    try:
        with project.turn(context.instance, context.run.run_id, context.log.info) as begun:
            yield begun
    except (LinkdescError, OSError) as error:
        raise dg.Failure(f"{name}: {error}", allow_retries=False) from error


def _partitions(context: dg.AssetExecutionContext, project: Project, name: str) -> list[str]:
    """Return the run's languages, or none for an asset with no partitions."""
    if not project.nodes[name].by_language:
        return []
    if not (context.has_partition_key or context.has_partition_key_range):
        return project.settings.partitions
    return [key for key in project.settings.partitions if key in context.partition_keys]


def _plan(name: str, inputs: int) -> dg.OpDefinition:
    stage = stage_of(name)

    @dg.op(
        name=f"{name}_plan",
        ins={f"after_{number}": dg.In(dg.Nothing) for number in range(inputs)},
        out={"pieces": dg.DynamicOut(io_manager_key=VALUES), "planned": dg.Out(io_manager_key=VALUES)},
        config_schema={"only": dg.Field(str, default_value="")} if name == "trained_model" else None,
        tags=CPU_TAGS,
    )
    def plan(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> Iterator[Any]:
        """Find what is out of date."""
        with _step(context, linkdesc, name) as begun:
            started, keys = time.time(), list(stage.keys(begun.settings))
            if (partitions := _partitions(context, begun, name)) and not stage.every_language:
                keys = [key for key in keys if key in partitions]
            if only := (context.op_execution_context.op_config or {}).get("only"):
                if only not in keys:
                    raise LinkdescError(f"there is no experiment {only!r}; the experiments are {', '.join(keys)}")
                keys = [only]
            work = stage.plan(begun.settings, keys)
        for number, (title, piece) in enumerate(work.pieces.items()):
            mapping_key = re.sub("[^A-Za-z0-9]", "_", title)
            yield dg.DynamicOutput(piece, mapping_key if mapping_key == title else f"{mapping_key}__{number}", "pieces")
        yield dg.Output({"keys": keys, "seconds": time.time() - started, "units": work.units}, "planned")

    return plan


def _compute(name: str) -> dg.OpDefinition:
    stage = stage_of(name)
    # A GPU step whose process died is tried once more, and goes on from its shards or its checkpoint.
    on_gpu: dict[str, Any] = {"pool": GPU, "tags": GPU_TAGS, "retry_policy": dg.RetryPolicy(max_retries=1)}

    @dg.op(
        name=f"{name}_compute" if stage.precision else f"{name}_build",
        out=dg.Out(io_manager_key=VALUES),
        **(on_gpu if stage.precision else {"tags": CPU_TAGS}),
    )
    def compute(context: dg.OpExecutionContext, linkdesc: ProjectResource, piece: Any) -> list:
        """Compute one language, experiment or group of shards."""
        key = piece if isinstance(piece, str) else ""
        with _step(context, linkdesc, label(name, key)) as begun, ExitStack() as claimed:
            settings, gpus = begun.settings, begun.settings.execution.gpus
            if stage.precision:
                if gpus > 1 and settings.execution.device != "cpu":
                    claimed.enter_context(claim_gpus(settings.data_dir / "gpus", gpus, all_of_them=stage.trains))
                device = use_device(settings, stage.precision(settings, piece))
                print(message := f"{label(name, key)}: on {device}", file=sys.stderr)
                context.log.info(message)
            started = time.time()
            stage.compute(settings, piece)
        return [piece, started, time.time()]

    return compute


def _record(name: str) -> dg.OpDefinition:
    is_source = isinstance(stage_of(name), Source)
    names = [spec.name for spec in checks.checks_on(name) if not (is_source and spec.name == checks.SOURCES_READ)]
    outputs = ["result", *(checks.output_name(name, check) for check in names), *["recorded"] * is_source]

    @dg.op(name=f"{name}_record", out={output: dg.Out(dg.Nothing) for output in outputs}, tags=CPU_TAGS)
    def record(
        context: dg.AssetExecutionContext, linkdesc: ProjectResource, planned: dict, computed: list
    ) -> Iterator[Any]:
        """Tell Dagster of each partition that is whole, and of no other, and run the checks."""
        with _step(context, linkdesc, name) as begun:
            effort = Effort(planned["seconds"], planned["units"], computed)
            partitions = _partitions(context, begun, name)
            for outcome in finish(begun, name, planned["keys"], effort, partitions):
                event = events.materialization(context.instance, begun, name, outcome)
                asked_for = outcome.partition is None or outcome.partition in partitions
                if asked_for or outcome.computed or events.is_news(context.instance, event):
                    yield event
            yield events.output_with_no_event()
            yield from checks.evaluate(begun, name, names)

    return record


def _verdict(name: str) -> dg.OpDefinition:
    @dg.op(name=f"{name}_verdict", ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing), tags=CPU_TAGS)
    def verdict(context: dg.AssetExecutionContext, linkdesc: ProjectResource) -> Iterator[Any]:
        """Fail the run if one of its sources could not be read. No step waits for this one, so the others go on."""
        source = stage_of(name)
        assert isinstance(source, Source)
        with _step(context, linkdesc, name) as begun:
            yield from checks.evaluate(begun, name, [checks.SOURCES_READ])
            keys, failures = _partitions(context, begun, name) or [""], source.failures(begun.settings)
        if causes := [f"{label(name, key)}: {failures[key]}" for key in keys if key in failures]:
            raise dg.Failure("; ".join(causes), allow_retries=False)

    return verdict
