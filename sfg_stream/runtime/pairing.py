"""Bringing each frame together with its labels, which arrive on another topic and in either order."""

from collections import Counter, defaultdict

from sfg_stream.inputs.matching import Matcher
from sfg_stream.messages import Frame
from sfg_stream.messages.labels import Labels

_MAX_WAITING = 64


class Pairing:
    def __init__(self) -> None:
        self._matchers: defaultdict[str, Matcher] = defaultdict(lambda: Matcher(_MAX_WAITING, partners_in_order=True))
        self.unpaired: Counter[str] = Counter()
        """By source, how many frames and labels have been given up on."""

    def add(self, message: Frame | Labels) -> tuple[Frame, Labels] | None:
        """The pair that this message completes, if any. Earlier messages still without a partner are forgotten."""
        header = message.header if isinstance(message, Frame) else message
        matcher = self._matchers[header.source]
        add = matcher.add_frame if isinstance(message, Frame) else matcher.add_partner
        pairs = add((header.seq, header.stamp), message)
        self.unpaired[header.source] = matcher.unmatched
        return pairs[-1] if pairs and pairs[-1][1] is not None else None
