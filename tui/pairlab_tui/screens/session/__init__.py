"""What the watch and replay screens share."""
