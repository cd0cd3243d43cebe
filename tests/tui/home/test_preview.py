"""The library's preview of a session's findings."""

import pytest

from pairlab_tui.drawing.blocks import Rule
from pairlab_tui.screens.home.preview import _findings
from pairlab_tui.screens.session.review import Review, review_of
from tests.support.quarrels import broken_promise


@pytest.mark.parametrize(
    ("decisive", "headings"),
    [
        ((True, True), ["Why it failed"]),
        ((True, False), ["Why it failed", "Also"]),
        ((False, False), ["On the way"]),
    ],
)
def test_only_what_decided_a_failure_is_given_as_its_reason(tmp_path, decisive, headings):
    broken_promise(tmp_path / "one")
    diagnosis = review_of(tmp_path / "one").diagnosis
    findings = tuple(diagnosis.faults[0].model_copy(update={"decisive": flag}) for flag in decisive)
    blocks = _findings(Review(diagnosis.model_copy(update={"findings": findings})))
    assert [block.title for block in blocks if isinstance(block, Rule)] == headings
