"""Why a team failed, read from its log and snapshots with no model."""

from pairlab.diagnosis.findings import CAUSES, KINDS, Cause, Diagnosis, Finding, Kind, Sureness
from pairlab.diagnosis.run_checks import diagnose

__all__ = ["CAUSES", "KINDS", "Cause", "Diagnosis", "Finding", "Kind", "Sureness", "diagnose"]
