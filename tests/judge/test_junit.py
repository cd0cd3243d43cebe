"""JUnit XML is read from the workspace, and only if the test command wrote it."""

import pytest

from pairlab.errors import InputError
from pairlab.judge.runners import junit
from pairlab.launch.judge_patches import judge_patches
from pairlab.record.verdict import Tally
from pairlab.sandbox.workspace_files import WorkspaceFiles
from pairlab.tasks.find import find_task
from tests.support.tiny_task import MANIFEST, unified, write_files

GOOD = '<testsuite><testcase name="fine"/></testsuite>'
MIXED = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="outer" tests="99"><testsuite name="inner">
  <testcase classname="Stack" name="pushes"><system-out>failure</system-out></testcase>
  <testcase classname="Stack" name="pops">
    <failure message="1 &lt; 2"><![CDATA[at line 9]]></failure></testcase>
  <testcase name="later"><skipped/></testcase>
  <error message="the teardown failed"/>
</testsuite></testsuite></testsuites>"""


def read(folder, files, pattern="**/*.xml"):
    return junit.read(WorkspaceFiles(write_files(folder, files), "/workspace"), pattern)


def test_cases_are_counted_across_the_files_that_match(tmp_path):
    report = read(tmp_path, {"out/a.xml": MIXED, "b/c/out/b.xml": GOOD, "pom.xml": GOOD}, "**/out/*.xml")
    assert report.tally == Tally(passed=2, failed=2, skipped=1)
    details = {case.name: case.detail for case in report.cases if case.detail}
    assert details == {"Stack.pops": "1 < 2\nat line 9", "inner": "the teardown failed"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-5], "cannot be read"),
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testcase name="&b;"/>', "DOCTYPE"),
        ('<!DOCTYPE a [<!ENTITY a "aa">]><testcase name="&a;"/>'.encode("utf-16"), "DOCTYPE"),
        ('<?xml version="1.0" encoding="no-such"?><testcase/>', "cannot be read"),
        (GOOD + " " * 1000, "are over"),
    ],
)
def test_a_report_that_cannot_be_trusted_is_a_failure(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(junit, "MOST_BYTES", 1000)
    report = read(tmp_path, {"a.xml": GOOD, "b.xml": content})
    assert report.tally == Tally(passed=1, failed=1) and cause in report.cases[1].detail


def test_links_out_of_the_workspace_are_not_followed(tmp_path):
    outside = write_files(tmp_path / "outside", {"report.xml": GOOD})
    workspace = write_files(tmp_path / "workspace", {"code.py": ""})
    (workspace / "reports").symlink_to(outside)
    assert read(workspace, {}, "reports/*.xml") is None
    (workspace / "report.xml").symlink_to(outside / "report.xml")
    assert read(workspace, {}).tally == Tally(failed=1)
    junit.clear(WorkspaceFiles(workspace, "/workspace"), "**/*.xml")
    assert (outside / "report.xml").exists() and not (workspace / "report.xml").is_symlink()


def with_junit(task, pattern, command="true"):
    head = MANIFEST.partition("[tests]")[0]
    (task / "task.toml").write_text(f"{head}[tests]\ncommand = '''{command}'''\njunit = '{pattern}'\n")
    return find_task(str(task))


async def test_a_report_that_a_seat_supplies_earns_nothing(task, tmp_path):
    command = f"python3 -m unittest discover -s tests 2>/dev/null && echo '{GOOD}' > out.xml; true"
    loaded = with_junit(task, "out.xml", command)
    write_files(tmp_path, {"forged.patch": unified("out.xml", None, GOOD + "\n")})
    outcomes = [
        (await judge_patches(loaded, [1], [patch], sandbox="none", tell=print, on_tested=print)).outcome
        for patch in (task / "feature1/feature.patch", tmp_path / "forged.patch")
    ]
    assert outcomes == ["pass", "tests_failed"]


@pytest.mark.parametrize("pattern", ["/reports/a.xml", "out/../../a.xml", ""])
def test_a_task_cannot_name_a_report_outside_the_repository(task, pattern):
    with pytest.raises(InputError, match="inside the repository"):
        with_junit(task, pattern)
