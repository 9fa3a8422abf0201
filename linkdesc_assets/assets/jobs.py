"""The job that builds everything, and how its steps run."""

import dagster as dg

# A step gets a process of its own, so that a model's memory goes when it ends. It is forked from one that has done
# the imports that all steps share, and steps run one at a time because each uses every core.
executor = dg.multiprocess_executor.configured(
    {"max_concurrent": 1, "start_method": {"forkserver": {"preload_modules": ["linkdesc_assets.assets.preload"]}}}
)

build_job = dg.define_asset_job("build", description="Everything from the dumps to the published model.")
