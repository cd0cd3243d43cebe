"""Runs an experiment's jobs on the workers of a Dask scheduler."""
