"""A model's reading of a session, in the CooperBench paper's symptoms and causes.

    reader = Reader.named(spec, max_cost=2.0, tell=progress)
    reading = await reader.read(folder)      # may raise OverBudget or NoReading
    reading.findings                         # each is marked model-labelled

`saved_readings(folder)` gives those that were made before, and asks no model.
"""

from pairlab.diagnosis.model_labels.labels import READINGS_NAME, Reading, saved_readings
from pairlab.diagnosis.model_labels.prompt import SYMPTOMS
from pairlab.diagnosis.model_labels.reader import NoReading, OverBudget, Reader

__all__ = ["READINGS_NAME", "SYMPTOMS", "NoReading", "OverBudget", "Reader", "Reading", "saved_readings"]
