"""Choosing teammates: pools of candidates, live runs, replays and simulations."""
