"""What is promised stays, and nothing is promised by accident."""

from tests.support import interface


def test_the_interface_only_grows_and_only_on_purpose():
    pinned, current = interface.pinned(), interface.current()
    assert sorted(pinned - current) == [], "these are promised, so bring them back"
    assert sorted(current - pinned) == [], "hide these, or promise them: python -m tests.support.interface"
