import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from pairlab.delegation.load import analyse
from pairlab.errors import InputError
from pairlab.experiments.design import load_design
from pairlab.experiments.file import read_file
from pairlab.reports.build import build_report
from pairlab.reports.save import csv_of
from pairlab_tui.cli.delegation import delegation
from tests.support.experiments import COOP, SOLO, design_of, run_design
from tests.support.games import GOOD, POOR, by_skill, dilemma, factorial, write_folder
from tests.support.sessions import PAIRLAB, pairlab
from tests.support.tmux import terminal

EXAMPLES = Path(__file__).parents[2] / "examples" / "delegation"
ROW, COLUMN = [[3, 0], [5, 1]], [[3, 5], [0, 1]]
DILEMMA = {"agents": [ROW, COLUMN], "principals": [ROW, COLUMN], "play": [[0, 0], [0, 1]]}


def run(*arguments, columns=80):
    """The command alone, since building all of them takes longer than running it."""
    app, arguments = Typer(add_completion=False), list(map(str, arguments))
    app.command()(delegation)
    return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": str(columns)}).stdout


def fields(*arguments):
    return json.loads(run(*arguments, "--json"), parse_constant=pytest.fail)


@pytest.fixture
def game(tmp_path):
    def write(text=None, **changes):
        path = tmp_path / "game.json"
        path.write_text(json.dumps(DILEMMA | changes) if text is None else text)
        return path

    return write


def test_the_promised_keys_have_the_dilemmas_values(game):
    found = fields(game())
    assert found["individual_alignment"] == found["individual_capability"] == found["calibration"] == [1, 1]
    assert found["collective_alignment"] == pytest.approx(0.079425, abs=1e-6)
    assert (found["collective_capability"], found["welfare_regret"]) == (0, 2)
    assert (found["equilibria"], found["decision"]["action"]) == ([["1", "1"]], "enforce")
    assert fields(game(json.dumps(found["game"]))) == found


def test_play_is_needed_only_for_the_measures_of_play(game):
    path = game(play=None, strategies=["share", "Grab"])
    found = fields(path)
    assert found["individual_alignment"] == [1, 1]
    assert (found["individual_capability"], found["welfare_regret"]) == ([None, None], None)
    assert "Add a play table" in run(path)
    assert fields(path, "--play", "share", "--play", "grab")["welfare_regret"] == 0.5


def test_what_is_not_defined_is_null(game):
    pennies = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    assert fields(game(agents=pennies))["collective_capability"] is None
    assert "There is no pure equilibrium" in run(game(agents=pennies))
    assert fields(game(agents=[[[1, 1], [1, 1]], COLUMN]))["calibration"] == [None, 1]


def test_each_large_term_brings_its_own_advice(game):
    stakes = {"agents": [[[1, 1], [0, 0]], [[0, 0], [2, 2]]], "play": [[0, 0], [1, 0]]}
    found = fields(game(principals=[[[4, 4], [0, 0]], [[0, 0], [1, 1]]], **stakes))["decision"]
    assert (found["action"], list(found["advice"])) == ("adopt", ["calibration_remainder", "ideal_gap"])
    assert list(fields(EXAMPLES / "game.json")["decision"]["advice"]) == ["control"]


def test_of_profiles_that_tie_the_one_that_needs_no_enforcing_is_chosen(game):
    found = fields(game(principals=[[[1, 0], [0, 1]]] * 2))["decision"]
    assert (found["action"], found["profile"]) == ("adopt", ["1", "1"])
    assert fields(game(principals=[[[1, 1], [1, 1]]] * 2))["decision"]["action"] == "nothing_to_choose"


@pytest.mark.parametrize("shape", [(3,), (2, 9), (2, 3, 2), (3, 3, 2, 2)])
def test_any_number_of_players_fits_the_terminal_with_every_equilibrium_marked(game, shape):
    tables = np.random.default_rng(0).integers(-9, 9, (2, len(shape), *shape)).tolist()
    names = [f"\x1b[2J[red]{player}" for player in range(len(shape))]
    path = game(agents=tables[0], principals=tables[1], play=None, players=names)
    text = run(path)
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    for profile in fields(path)["equilibria"]:
        label = f"({', '.join(profile)})"
        assert f"{label} E" in text or f"{label} *E" in text


def test_a_file_saved_on_windows_with_odd_case_reads_the_same(game, tmp_path):
    text = json.dumps({key.upper(): value for key, value in DILEMMA.items()}, indent=1).replace("\n", "\r\n")
    clean = fields(game())
    (tmp_path / "game.json").write_bytes(text.encode("utf-16"))
    assert fields(tmp_path / "game.json") == clean


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agents": [ROW, [[3, 5], [0]]]}, "agents[1] is ragged: agents[1][1] has length 1"),
        ({"agents": [ROW, [[3, 5], 0]]}, "agents[1] is ragged: agents[1][1] is a number"),
        ({"agents": [ROW, [[3, [5]], [0, 1]]]}, "agents[1] is ragged: agents[1][0][1] is a list"),
        ({"agents": [ROW, [3, 5]]}, "agents[1] has 1 axis, but there are 2 players"),
        ({"agents": [[ROW, ROW], COLUMN]}, "agents[0] has more than 2 axes"),
        ({"agents": [ROW, None]}, "agents[1] is null"),
        ({"agents": [[[], []], ROW]}, "agents[0][0] is empty"),
        ({"agents": []}, "agents is not a list of 1 to 26 tables"),
        ({"principals": [ROW]}, "differ in length (2 and 1)"),
        ({"principals": [ROW, [[1, 2, 3]] * 2]}, "principals[1] has the shape 2x3, but agents[0] has 2x2"),
        ({"principals": [ROW, [[3, None], [0, 1]]]}, "missing cell: principals[1][0][1] is null"),
        ({"principals": [ROW, [[3, "5\n"], [0, 1]]]}, "principals[1][0][1] is the text '5\\n'"),
        ({"principals": [ROW, [[3, 5], [True, 1]]]}, "principals[1][1][0] is true"),
        ({"principals": [ROW, [[3, 5], [0, float("nan")]]]}, "principals[1][1][1] is NaN"),
        ({"principals": [ROW, [[3, 5], [0, 10**400]]]}, "principals[1][1][1] is infinite"),
        ({"principals": [ROW, [[3, 5], [0, 1e300]]]}, "principals[1][1][1] is 1e+300"),
        ({"play": [[0.5, 0], [0, 0.4]]}, "play sum to 0.9, not 1"),
        ({"play": [[1.5, 0], [-0.5, 0]]}, "play[1][0] is negative"),
        ({"play": [[1]]}, "play has the shape 1x1"),
        ({"players": ["a"]}, "players has length 1, but the tables need 2"),
        ({"strategies": [["a", "b"], ["c", "c"]]}, "strategies[1] has 'c' twice"),
        ({"principles": 1}, "did you mean principals?"),
        ({"format": 2}, "upgrade pairlab"),
        ({"text": '{"agents": []}'}, "principals is missing"),
        ({"text": '{"play": 1, "play": 2}'}, "the key 'play' twice"),
        ({"text": "[]"}, "not a JSON object"),
        ({"text": '{"agents":\n[1,,2]}'}, "line 2, column 4"),
        ({"text": "[" * 200_000}, "nested too deeply"),
        ({"text": f'{{"principals": [[1]], "agents": {"[" * 500}{"]" * 500}}}'}, "agents[0] has more than 1"),
    ],
)
def test_a_bad_game_gets_one_line_that_says_where(game, changes, words):
    with pytest.raises(InputError) as caught:
        analyse(game(**changes))
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.slow
def test_a_bad_game_exits_2_and_prints_nothing_else(game):
    done = pairlab("delegation", game(play=[[1, 1], [0, 0]]), "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_options_that_do_not_fit_are_named(game, task):
    other = {"name": "quiet", "seats": [[GOOD, POOR]] * 2, "protocol": "no-chat"}
    folder = write_folder(factorial(task, more=[other]), by_skill)
    for arguments, words in [
        ([game(), "--proxy", "team"], "--proxy is for an experiment's folder"),
        ([game(), "--play", "0"], "once for each of the 2 players"),
        ([game(), "--play", "0", "--play", "7"], "player B has no strategy '7'"),
        ([folder], "choose one with --condition: style, quiet"),
        ([folder, "--condition", "quite"], "did you mean quiet?"),
        ([folder, "--proxy", "alon"], "did you mean alone?"),
        ([folder / "experiment.json"], "name its folder"),
        ([EXAMPLES / "bots.toml"], "run it and name its folder"),
    ]:
        with pytest.raises(InputError, match=words.replace("?", r"\?")):
            run(*arguments)
    assert fields(folder, "--condition", "Quiet")["swapped"] is False


def test_one_team_with_no_alternatives_has_nothing_to_choose_and_no_section(task):
    folder = write_folder(design_of(task, COOP, SOLO), by_skill)
    assert "There is nothing to choose: no player has a second strategy" in run(folder)
    assert "delegation" not in build_report([folder]).data


def test_the_report_has_the_commands_figures_with_labelled_heat_maps_and_rows(task):
    folder = write_folder(factorial(task, repeats=4), dilemma)
    document = build_report([folder])
    assert document.data["delegation"] == [fields(folder)]
    figures = {figure.name: figure for figure in document.figures}
    agent = figures["delegation-1-agent-1"]
    assert agent.texts == [["* 50.0%", "50.0%"], ["100.0%", "E 100.0%"]]
    assert ("(scripted)" in agent.axis, "proxy" in agent.caption) == (True, True)
    assert [bar.label for bar in figures["delegation-1-regret"].bars][1:3] == ["Control", "Cooperation"]
    rows = list(csv.DictReader(io.StringIO(csv_of(document.rows["delegation"]))))
    assert (len(rows), rows[0]["proxy"], float(rows[0]["gain"])) == (8, "alone", 0.5)


def test_the_example_experiments_are_whole_swapped_factorials():
    design = load_design(EXAMPLES / "bots.toml")
    assert (len(design.arms), len(design.trials)) == (4, 60)
    styles = read_file(EXAMPLES / "styles.toml")
    assert (styles.conditions[0].seats, styles.conditions[0].swap) == ((tuple(styles.seats),) * 2, True)
    assert len({seat.instructions for seat in styles.seats.values()}) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "action"), [("bot:silent@0", "adopt"), ("bot:silent", "nothing_to_choose")]
)
async def test_real_sessions_go_from_one_file_to_a_decision(task, second, action):
    tasks = [{"task": task, "groups": [[1, 3]]}]
    design = factorial(task, (GOOD, second), swap=False, tasks=tasks, repeats=5 if action == "adopt" else 1)
    await run_design(design)
    found = fields(design.folder)
    assert (found["decision"]["action"], found["scripted"]) == (action, True)
    assert found["decision"]["profile"] == ([GOOD, GOOD] if action == "adopt" else None)


@pytest.mark.slow
def test_a_terminal_gets_a_screen_that_scrolls_and_quits():
    with terminal([*PAIRLAB, "delegation", str(EXAMPLES / "game.json")], (80, 24)) as pane:
        pane.sees("Enforce agree + agree")
        pane.press("End")
        pane.sees("Ideal gap")
        pane.press("q")
        assert pane.exit_code() == 0
