# The Dagster instance. `linkdesc build` and `linkdesc ui` copy this file into <data_dir>/dagster.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1 # every step uses all cores
