"""An analysis as the sections of a document, with the decision first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pairlab.delegation.analysis import SPLIT, Analysis
from pairlab.delegation.decision import Decision
from pairlab.delegation.factorials import label_of
from pairlab.delegation.heat_maps import MOST_ROWS, payoff_blocks
from pairlab.delegation.numbers import difference, in_units, payoff, unitless
from pairlab.delegation.selection import ENOUGH_SESSIONS, FEWEST_CLUSTERS, GameSessions
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.numbers import (
    FEW_TASKS,
    UNKNOWN,
    p_value,
)
from pairlab.stats.bootstrap import Floats
from pairlab.stats.games import Game, highest
from pairlab.text.wording import count, listed

LOPSIDED = 10
"""One magnitude is this many times all the others together."""

_TERMS = {
    "welfare_regret": ("Regret", "the owners' best mean payoff, less what they get"),
    "control": ("Control", "agents want other things than their owners"),
    "cooperation": ("Cooperation", "agents fall short by their own payoffs too"),
    "calibration_remainder": ("Calibration", "agents' stakes are not in proportion to their owners'"),
}


def title_of(analysis: Analysis) -> str:
    is_scripted = analysis.selection and analysis.selection.factorial.scripted
    return f"{analysis.name} (scripted)" if is_scripted else analysis.name


def sections_of(analysis: Analysis, decision: Decision) -> list[Section]:
    sections = [Section("Decision", list(_decision(analysis, decision)))]
    if (game := analysis.game) and len(analysis.menu.profiles) > 1:
        sections += [
            Section("Payoffs", list(payoff_blocks(analysis, game))),
            Section("Regret", list(_regret_blocks(analysis))),
            Section("Alignment and capability", list(_alignment_blocks(analysis, game))),
        ]
    if analysis.selection:
        sections.append(Section("Evidence", list(_evidence_blocks(analysis, analysis.selection))))
    return sections


def _decision(analysis: Analysis, decision: Decision) -> Iterator[Note]:
    yield Note(decision.text, "finding")
    if decision.profile is not None and analysis.resampling and (held_out := analysis.resampling.held_out):
        yield Note(
            "The best cell flatters itself. Chosen on half of the work and scored on the other half, the best"
            f" profile gives {payoff(analysis, held_out.welfare)}, which is"
            f" {difference(analysis, held_out.lead)} above the mean of all profiles."
        )
    yield from (Note(text, "finding") for _, text in decision.advice)
    yield from (Note(text, "warning") for text in decision.doubts)
    if not (selection := analysis.selection):
        return
    if (whole := selection.factorial.menu) != selection.menu:
        gone = [
            f"{player}'s {name}"
            for player, own, kept in zip(
                whole.players, whole.strategies, selection.menu.strategies, strict=True
            )
            for name in own
            if name not in kept
        ]
        missing = listed(map(label_of, selection.missing), 3)
        cause = f"A cell is missing ({missing})" if missing else "The cells share no pair of features"
        yield Note(f"{cause}, so this is the game without {listed(gone)}.", "warning")
    proxy = selection.proxy
    yield Note(
        "An owner is paid when their feature passes after the merge. What an agent wants cannot be seen, so"
        f' its payoff is the declared proxy "{proxy.name}": {proxy.meaning}. {proxy.caveat}'
    )
    if selection.factorial.scripted:
        yield Note(
            "Bots or scripts played here. This tests the plumbing, and says nothing of models.", "warning"
        )


def _regret_blocks(analysis: Analysis) -> Iterator[Block]:
    if analysis.play is None:
        yield Note("Regret and capability need to know what is played. Add a play table, or give --play.")
        return
    if "welfare_regret" in analysis.withheld:
        yield Note("Regret is withheld: with tables that may be flat, the best cell leads by luck alone.")
        return
    yield Note(_what_is_played(analysis, analysis.play))
    is_split = "control" not in analysis.withheld
    names = list(_TERMS) if is_split else ["welfare_regret"]
    unit = "Points" if analysis.selection else "Payoff"
    rows = [[*_TERMS[name], in_units(analysis, name)] for name in names]
    caption = (
        "The three parts add up to the regret, and any can be negative. The line between the last two"
        f" depends on the exchange rate, which is {analysis.score('exchange_rate') or 0:.3g} of the owners'"
        " payoff for 1 of the agents'."
    )
    yield Table(["", "Meaning", unit], rows, caption if is_split else "", text_columns=2)
    if not is_split:
        yield Note("Its split is withheld, since the agents' tables may be flat.")
    elif any(in_units(analysis, name).split()[0] not in ("0", "0.0") for name in SPLIT):
        bars = [
            Bar(_TERMS[name][0], analysis.score(name), analysis.interval(name), int(name in SPLIT))
            for name in names
        ]
        is_scripted = analysis.selection and analysis.selection.factorial.scripted
        proxy = (
            f", if this were played, by the proxy {analysis.selection.proxy.name!r}"
            if analysis.selection
            else ""
        )
        yield Bars(
            name="regret",
            caption=f"The owners' regret and its parts{proxy}.",
            axis=f"{unit} lost{' (scripted)' if is_scripted else ''}",
            bars=bars,
            unit="points" if analysis.selection else "number",
        )


def _what_is_played(analysis: Analysis, play: Floats) -> str:
    support = np.flatnonzero(play)
    played = listed((f"{analysis.menu.label(number)} ({play[number]:.0%})" for number in support), 5)
    if len(support) == 1:
        played = analysis.menu.label(support[0])
    if not analysis.selection:
        return f"The play is {played}."
    start = "Strategies were assigned, and no agent chose one."
    if not analysis.is_play_chosen:
        return f"{start} These figures hold if this were played: {played}."
    if len(support) > 1:
        return f"{start} With no equilibrium, these figures hold if this were played: every profile equally."
    return (
        f"{start} These figures hold if this were played: {played}, the agents' equilibrium that is worst"
        " for the owners. For another profile, give pairlab delegation --play."
    )


def _alignment_blocks(analysis: Analysis, game: Game) -> Iterator[Block]:
    if_played = ", if this were played" if analysis.selection else ""
    own = {
        "individual_alignment": "Individual alignment",
        "correlation": "Correlation with its owner",
        "agent_magnitudes": "Agent's magnitude",
        "principal_magnitudes": "Owner's magnitude",
        "calibration": "Calibration (owner's over agent's)",
    }
    shared = {
        "collective_alignment": "Collective alignment of the agents",
        "principal_alignment": "Collective alignment of the owners",
        "calibration_balance": "Least calibration over greatest",
    }
    if analysis.play is not None:
        own["individual_capability"] = f"Individual capability{if_played}"
        own["mean_response_quality"] = f"Mean quality of reply{if_played}"
        shared["collective_capability"] = f"Collective capability{if_played}"
    players = range(len(game.shape))
    rows = [[label, *(unitless(analysis, name, player) for player in players)] for name, label in own.items()]
    rows[2:2] = _reliability(analysis)
    yield Table(
        ["", *analysis.menu.players],
        rows,
        "Alignment is 1 for the same preferences and 0 for opposite ones. Unrelated preferences score 0.293,"
        " so read it beside the correlation. A magnitude is how much a table varies.",
    )
    rows = [[label, unitless(analysis, name)] for name, label in shared.items()]
    rows.append([f"Ideal gap{', in points' if analysis.selection else ''}", in_units(analysis, "ideal_gap")])
    caption = "The ideal gap is what the owners would gain if each could have its own best profile at once."
    yield Table(["", "All players"], rows, caption)
    if cautions := list(_cautions(analysis, game)):
        yield Note(" ".join(cautions), "warning")


def _reliability(analysis: Analysis) -> list[list[str]]:
    rows = []
    if held_out := analysis.resampling and analysis.resampling.held_out:
        for side, values in (("Agent", held_out.agent_agreement), ("Owner", held_out.principal_agreement)):
            flat = analysis.scores[f"{'agent' if side == 'Agent' else 'principal'}_magnitudes"] == 0
            cells = [
                UNKNOWN if is_flat else f"{value:.3f}" for value, is_flat in zip(values, flat, strict=True)
            ]
            rows.append([f"{side}'s table against itself, by halves", *cells])
    if flatness := analysis.flatness:
        rows.append(["p of a flat table for the agent", *map(p_value, flatness.agents)])
        rows.append(["p of a flat table for the owner", *map(p_value, flatness.principals)])
    return rows


def _cautions(analysis: Analysis, game: Game) -> Iterator[str]:
    if analysis.withheld:
        yield "A score is withheld if a table behind it may be flat, since noise alone would give one."
    if analysis.score("individual_alignment", 0) is not None and analysis.selection:
        yield "Noise pulls alignment down, so read it beside each table's score against itself."
    for side, name in (("agent", "collective_alignment"), ("principal", "principal_alignment")):
        sizes, who = analysis.scores[f"{side}_magnitudes"], "agent" if side == "agent" else "owner"
        if not analysis.selection and not sizes.all():
            yield f"An {who}'s table is constant, so its alignment holds by convention alone."
        elif analysis.score(name) is not None and 0 < LOPSIDED * (sizes.sum() - sizes.max()) < sizes.max():
            yield f"One {who}'s magnitude dwarfs the rest, which by itself raises collective alignment."
    if analysis.play is None or "collective_capability" in analysis.withheld:
        return
    if not game.equilibria.any():
        yield "With no pure equilibrium, collective capability is not defined."
    elif highest(game.agents.mean(axis=0))[game.equilibria].all():
        yield "Every equilibrium is best for the agents, so a collective capability of 1 says nothing."
    if analysis.is_play_chosen and game.equilibria.any():
        yield "At an equilibrium, individual capability is 1 by definition."
    elif max(game.shape) == 2:
        yield "With two strategies, individual capability is 0 or 1."


def _evidence_blocks(analysis: Analysis, selection: GameSessions) -> Iterator[Block]:
    if analysis.game:
        work = "pair" if len(selection.menu.players) == 2 else "set"
        seats = "The seats were swapped, so each player held each feature." * selection.is_swapped
        yield Note(
            f"Payoffs are means of {count(len(selection.observations), 'session')} under the"
            f" {selection.factorial.rules} rules, on the {count(len(selection.pairs), work)} of features from"
            f" {count(selection.tasks, 'task')} that every profile has. {seats}"
        )
        yield _resampling(selection, work)
        if not selection.is_swapped and len(selection.menu.profiles) > 1:
            text = "The seats were not swapped, so a player is confounded with its features. Add swap = true."
            yield Note(text, "warning")
    left_out = {
        count(selection.errors, "harness error"): selection.errors,
        count(selection.steered, "steered session"): selection.steered,
        f"{count(selection.unjudged, 'session')} with no verdict to use": selection.unjudged,
        f"{count(selection.dropped_pairs, 'set')} of features that a cell lacks": selection.dropped_pairs,
    }
    if any(left_out.values()):
        yield Note(f"Left out: {listed(text for text, number in left_out.items() if number)}.", "warning")
    if selection.needs and len(selection.factorial.menu.profiles) > 1:
        yield from _needs(selection)


def _resampling(selection: GameSessions, work: str) -> Note:
    if selection.unit == "task":
        rough = f" With fewer than {FEW_TASKS} tasks they run narrow." * (selection.tasks < FEW_TASKS)
        text = f"Intervals are 95% and approximate, from resampling whole tasks.{rough}"
        return Note(text, "warning" if rough else "plain")
    texts = {
        "pair": f"With fewer than {FEWEST_CLUSTERS} tasks, intervals and halves come from resampling {work}s"
        " of features. They are approximate, and hold for these tasks alone.",
        "run": f"With fewer than {FEWEST_CLUSTERS} {work}s of features, intervals and halves come from"
        " resampling their repeats. They are approximate, and hold for these features alone.",
        None: f"With fewer than {FEWEST_CLUSTERS} runs of each profile, there are no intervals.",
    }
    return Note(texts[selection.unit], "warning")


def _needs(selection: GameSessions) -> Iterator[Block]:
    needs = sorted(selection.needs, key=lambda need: -need.more)
    rows = [
        [
            label_of(need.profile),
            listed((f"{task} {','.join(map(str, features))}" for task, features in need.lacks), 3) or UNKNOWN,
            *(f"{number:,}" for number in (need.judged, need.planned, need.more)),
        ]
        for need in needs[:MOST_ROWS]
    ]
    total = count(sum(need.more for need in needs), "session")
    caption = f"Runs still needed: {total}, to fill the gaps and give each profile {ENOUGH_SESSIONS}."
    caption += f" These are the first {MOST_ROWS} profiles." * (len(needs) > MOST_ROWS)
    table = [[" + ".join(selection.menu.players), "Lacks", "Judged", "Planned", "Needed"], *rows]
    if not (has_gaps := any(need.lacks for need in needs)):
        table = [[name, *figures] for name, _, *figures in table]
    yield Table(table[0], table[1:], caption, text_columns=1 + has_gaps)
    steps = {
        "add the teams that are not planned to its file": any(not need.planned for need in needs),
        "raise repeats, or better add tasks": any(
            0 < need.planned < need.judged + need.more for need in needs
        ),
    }
    first = listed(step for step, holds in steps.items() if holds)
    start = f"For those, {first}, and run" if first else "For those, run"
    yield Note(f"{start} the experiment again into the same folder. Only what is new runs.")
