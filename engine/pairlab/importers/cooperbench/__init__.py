"""Reads CooperBench's logs."""
