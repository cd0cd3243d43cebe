"""How pairlab words things: numbers, verdicts and events, and outside text made safe."""
