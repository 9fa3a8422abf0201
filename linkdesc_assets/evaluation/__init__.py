"""Metrics, benchmarks, probes and the report."""
