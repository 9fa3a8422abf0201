# The Dagster instance. `linkdesc build` and `linkdesc ui` copy this file into <data_dir>/dagster.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    default_limit: 1 # GPU steps at once. With `gpus` or `machines` in the settings, a run raises it
