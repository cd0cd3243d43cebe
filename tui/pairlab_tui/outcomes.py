"""A verdict in plain words."""

from __future__ import annotations

from pairlab.record.verdict import Outcome, Verdict
from pairlab.text.clean import squeeze
from pairlab.text.wording import Tone, explanation, listed

HEADLINES: dict[Outcome, tuple[str, Tone]] = {
    "pass": ("✓ PASSED", "good"),
    "conflict": ("✗ FAILED: merge conflict", "bad"),
    "tests_failed": ("✗ FAILED: hidden tests", "bad"),
    "patch_rejected": ("✗ FAILED: patch rejected", "bad"),
    "error": ("! HARNESS ERROR", "warn"),
    "unfinished": ("! UNFINISHED", "warn"),
}


def explain(verdict: Verdict) -> str:
    """A sentence or two on how the session came out."""
    files, reason = squeeze(listed(verdict.merge.files)), squeeze(verdict.reason, 1000)
    return explanation(verdict, squeeze, files=files, reason=reason)
