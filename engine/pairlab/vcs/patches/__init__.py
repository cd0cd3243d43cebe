"""Applies a patch as a person or a model wrote it: whole, or not at all."""
