"""Finding out why the broker does not take a topic's oldest event."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

RETRY_S = 2.0
LONGEST_RETRY_S = 30.0
LAST_CHANCES = 3
"""How many rounds an event must fail after a later one of its topic was taken, before it is given up."""


class Failure(Enum):
    """How an event was not taken."""

    DENIED = auto()
    """The broker named a reason that is not the event's own, such as its ACL."""
    TOO_LARGE = auto()
    """It is over the announced limit, even without its picture."""
    REFUSED = auto()
    NO_ECHO = auto()
    HUNG_UP = auto()


class Offer(NamedTuple):
    """An event as it is put to the broker. If its picture was taken out, `whole_bytes` is its size with it."""

    row: int
    topic: str
    payload: bytes
    whole_bytes: int | None = None


@dataclass
class Holdup:
    """A topic whose events wait, while they are put to the broker in rounds, one at a time.

    A round offers the oldest event whole, then without its picture, and then a later event. Only if the broker takes
    later events does the fault lie in the oldest. Otherwise it lies in the topic, can be cured, and nothing is lost.
    """

    failure: Failure
    reason: str
    offers: deque[Offer] = field(default_factory=deque)
    """What is left of the round."""
    head_row: int | None = None
    """The oldest event, while a round runs."""
    overtaken: bool = False
    """Whether a later event had been taken when the round began."""
    tried_row: int = 0
    """The last of the later events that was offered."""
    rounds: int = 0
    last_chances: int = 0
    due_s: float = float("-inf")

    @property
    def confirmed(self) -> bool:
        """Whether a whole round has failed, with no sign that the fault is one event's."""
        return self.rounds > 0 and not self.overtaken

    def fail_round(self, now_s: float) -> bool:
        """Set the time of the next round. Returns whether the oldest event is to be given up instead."""
        self.rounds += 1
        delay_s = RETRY_S
        if self.overtaken and self.failure is not Failure.DENIED:
            self.last_chances += LAST_CHANCES if self.failure is Failure.TOO_LARGE else 1
            delay_s /= 4
        elif self.failure is Failure.HUNG_UP:  # each round costs the connection
            delay_s = min(LONGEST_RETRY_S, delay_s * self.rounds**2)
        self.head_row, self.due_s = None, now_s + delay_s
        return self.last_chances >= LAST_CHANCES

    def warning(self, topic: str) -> str:
        """What is wrong and what to do, in words."""
        cures = {
            Failure.DENIED: "Let the station read and write it in the ACL.",
            Failure.TOO_LARGE: "Raise the broker's packet limit.",
        }
        cure = cures.get(self.failure, "Let the station read and write it in the ACL, and check the size limits.")
        return f"The broker refuses an event on {topic} ({self.reason}), so that topic's events wait. {cure}"
