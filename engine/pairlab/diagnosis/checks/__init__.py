"""One function for each kind of finding. Each takes the evidence and yields what it finds."""
