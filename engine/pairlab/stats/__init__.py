"""Statistics on plain numbers, with no knowledge of sessions: rates, paired tests, bandits and games."""
