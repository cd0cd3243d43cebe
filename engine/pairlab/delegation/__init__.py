"""Which strategies owners should give their agents, and whether an agent is rewarded for leaving them."""
