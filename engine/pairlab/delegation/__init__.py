"""Which strategies owners should give their agents, and whether an agent gains by deviating from them.

`load.analyse` measures a game from a JSON file or an experiment's folder, and `decision.decide` makes the
recommendation. `report` and `json_output` present both. The mathematics is in `pairlab.stats.games`.
"""
