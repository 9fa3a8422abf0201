"""Assets, their checks, and running them. The only package that imports dagster."""

import warnings

import dagster

# Single-run backfills and dagster-pandas are in beta. The versions are locked, and users can do nothing about it.
warnings.filterwarnings("ignore", category=dagster.BetaWarning)
