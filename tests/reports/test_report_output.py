import csv
import json

import pytest
from typer.testing import CliRunner

from pairlab.errors import InputError
from pairlab.reports import document as doc
from pairlab.reports.build import build_report
from pairlab.reports.html import draw_all, page_of
from pairlab.reports.save import csv_of, save_report
from pairlab_tui.cli import app
from pairlab_tui.reports.printing import lines_of
from tests.support.browser import browser
from tests.support.results import result

ODD = "=cmd() <script>alert(1)</script> $\\bad{$ [red]\x1b[2J 漢字 \udc80 " + "long" * 12


def every_block(label):
    words = {"caption": label, "axis": label}
    points = [doc.Point(0, 0.2, (0.1, 0.4)), doc.Point(1, 0.8)]
    blocks = [
        doc.Note(label, "warning"),
        doc.Table([label, *"abcdefghijkl"], [[label, *["12.5 to 100.0%"] * 12]], label),
        doc.Bars(
            name="a", bars=[doc.Bar(label, -0.2, (-0.5, 0.1)), doc.Bar("b", None)], unit="points", **words
        ),
        doc.Lines(name="b", lines=[doc.Line(label, points)], x_axis=label, **words),
        doc.Stacks(name="c", parts=[label, "b"], rows={label: [1, 2], "none": [0, 0]}, **words),
        doc.HeatMap(
            name="d", rows=[label], columns=[label, "b"], values=[[-1.5, None]], unit="number", **words
        ),
    ]
    return doc.Document(label, [doc.Section("Blocks", blocks)])


@pytest.mark.parametrize("width", [50, 80, 120])
def test_every_block_fits_the_terminal_and_sends_it_no_control(width):
    lines = list(lines_of(every_block(ODD), width))
    for line in lines:
        line.rstrip()
    assert max(line.cell_len for line in lines) <= width
    text = "\n".join(line.plain for line in lines)
    assert "\x1b" not in text
    assert text.count("12.5 to 100.0%") == 12


def printed(block):
    return [line.plain for line in lines_of(doc.Document("", [doc.Section("", [block])]), 80)]


def test_a_heat_map_is_named_in_its_corner():
    figure = doc.HeatMap(name="d", caption="", axis="Owner A", rows=["x"], columns=["left"], values=[[1]])
    assert ["Owner", "A", "left"] in [line.split() for line in printed(figure)]


def test_a_table_wraps_at_spaces_before_it_breaks_a_name():
    row = ["experience.coordination_aware", "contracts (human, scripted)", "1", "2.00", "1.00 to 3.00"]
    table = doc.Table(["Scale", "Condition", "People", "Mean", "95% interval"], [row], text_columns=2)
    assert any(row[0] in line for line in printed(table))


@pytest.mark.slow
def test_the_page_shows_every_figure_offline_and_keeps_text_as_text(tmp_path):
    document = every_block(ODD)
    page = tmp_path / "report.html"
    page.write_text(page_of(document, draw_all(document)))
    with browser(tmp_path / "profile") as tab:
        tab.open(page, width=400)
        assert tab.value("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert tab.value("document.scripts.length") == 0
        assert tab.value("document.documentElement.scrollWidth") <= 400
        asked = {event["request"]["url"].partition(":")[0] for event in tab.seen("Network.requestWillBeSent")}
        assert asked <= {"file", "data"}


@pytest.mark.slow
def test_scripted_seats_are_labelled_on_every_output(tmp_path):
    result(tmp_path / "in", "=bots", "conflict", seats=["bot:hasty"] * 2)
    arguments = ["report", str(tmp_path / "in")]
    assert "=bots (scripted)" in CliRunner().invoke(app, arguments).stdout
    printed = CliRunner().invoke(app, [*arguments, "--json", "--out", str(tmp_path / "out")]).stdout
    assert json.loads(printed)["conditions"][0]["scripted"] is True
    for name in ("report.html", "figures/success.svg", "figures/failures.svg"):
        assert "=bots (scripted)" in (tmp_path / "out" / name).read_text()
    assert (tmp_path / "out/figures/success.pdf").read_bytes().startswith(b"%PDF")
    for name in ("conditions", "sessions", "seats", "failures", "conflicts", "effort"):
        row = next(csv.DictReader((tmp_path / f"out/csv/{name}.csv").read_text().splitlines()))
        assert (row["scripted"], row.get("condition") or row["name"]) == ("True", "'=bots")


def test_saving_replaces_an_earlier_report_and_nothing_else(tmp_path):
    def tables(*names):
        return doc.Document(
            "", [doc.Section("", (), {"conditions": []}, {name: [{"a": 1}] for name in names})]
        )

    out = tmp_path / "out"
    save_report(tables("old"), out)
    (out / "csv/mine.csv").write_text("mine")
    save_report(tables("new"), out)
    assert sorted(path.name for path in (out / "csv").iterdir()) == ["mine.csv", "new.csv"]
    result(tmp_path / "in", "solo")
    for document, path in ((tables("mine"), out), (build_report([tmp_path / "in"]), out / "csv/mine.csv")):
        with pytest.raises(InputError, match="no report wrote it"):
            save_report(document, path)
    assert (out / "csv/mine.csv").read_text() == "mine"


@pytest.mark.parametrize("cell", ["=1+1", " @sum", "\t-1", "\x1b[0m=1+1", "\r\n+1"])
def test_no_cell_is_a_formula_once_its_controls_are_gone(cell):
    [row] = csv.DictReader(csv_of([{"name": cell}]).splitlines(keepends=True))
    assert row["name"].startswith("'") and "\x1b" not in row["name"]
