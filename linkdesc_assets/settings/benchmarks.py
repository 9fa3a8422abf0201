"""The names of the benchmarks that `[evaluation.benchmarks]` accepts."""

BENCHMARKS = ("am2ico", "mcl-wic", "coarsewsd-20", "nif")
