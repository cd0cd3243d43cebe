"""Turns a study into tidy tables and sessions, with what may be published apart from the rest."""

from pairlab.study.export.build import Part, StudyExport, export_study

__all__ = ["Part", "StudyExport", "export_study"]
