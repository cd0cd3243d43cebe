"""The screen that shows a report's sections."""
