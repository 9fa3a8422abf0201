"""The options that assets and their steps share."""

from typing import Any

import dagster as dg

GPU = "gpu"  # the pool and the queue
GPU_TAGS = {"dagster-celery/queue": GPU}
CPU_TAGS = {"linkdesc/needs": "all cores"}

ENGLISH = dg.SpecificPartitionsPartitionMapping(["en"])
WHOLE: dict[str, Any] = {"backfill_policy": dg.BackfillPolicy.single_run()}  # one run covers any range of languages
BY_LANGUAGE: dict[str, Any] = WHOLE | {"partitions_def": dg.StaticPartitionsDefinition(["en"])}  # and the settings'
ONE_STEP: dict[str, Any] = WHOLE | {"op_tags": CPU_TAGS}
