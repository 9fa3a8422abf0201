"""The benchmarks that `linkdesc evaluate` and `[evaluation.benchmarks]` accept, in the order of the report.

Each is the module of its name in `evaluation/benchmark_files`.
"""

BENCHMARKS = ("ufet", "translations", "swords", "zelda", "am2ico", "mcl-wic", "coarsewsd-20", "nif")
