"""Ways of coordinating, one file each. The names here are all that a protocol of your own needs."""

from pydantic import Field

from pairlab.data import UserInput as Arguments
from pairlab.record.boards import Offer, Row
from pairlab.session.connection import Refused
from pairlab.session.protocol import Protocol, tool

__all__ = ["Arguments", "Field", "Offer", "Protocol", "Refused", "Row", "tool"]
