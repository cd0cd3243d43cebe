"""Applies a patch as a person or a model wrote it: whole, or not at all."""

from pairlab.errors import PairlabError


class PatchRejected(PairlabError):
    """A patch does not apply."""
