"""A SPEC is parsed once, whatever its kind."""

from pairlab.config import NamedSeat
from pairlab.record.settings import Member
from pairlab.seats.spec import SeatParser, is_trusted


def test_a_named_seat_that_is_called_like_a_kind_is_not_trusted():
    spec = SeatParser(named={"bot": NamedSeat(command="agent")}).parse("bot")
    assert (spec.kind, spec.is_trusted, is_trusted("bot")) == ("acp", False, False)
    assert is_trusted("bot:careful") and is_trusted(" Human ")


def test_a_named_seat_is_labelled_as_it_was_typed_and_identified_by_its_name():
    spec = SeatParser(named={"Outside": NamedSeat(command="agent")}).parse("outside")
    assert (spec.label, spec.behaviour()["name"]) == ("outside", "Outside")


def test_a_kind_is_a_closed_choice_so_that_no_export_scrubs_it():
    assert "bot" in Member.model_json_schema()["properties"]["kind"]["enum"]
