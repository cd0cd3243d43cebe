"""Reads the chat with no model: what messages name, ask, promise and claim."""
