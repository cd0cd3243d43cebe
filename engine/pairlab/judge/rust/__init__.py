"""Rust keeps tests in its source files. A seat's changes to them are treated as changes to any other test."""
