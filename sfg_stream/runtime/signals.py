"""How a graph's nodes are told to stop."""

from dataclasses import dataclass


class Aborted(BaseException):
    """Unwinds a node that has been told to stop at once."""


@dataclass
class Signals:
    """Plain flags, which a signal handler can safely set. Every wait in a node is short and looks at them."""

    drain: bool = False
    """Sources end their streams, and the frames under way are finished."""
    abort: bool = False
    """Nodes close their outputs and stop."""
    failed: bool = False
    """The reason for aborting is a failure."""

    def check(self) -> bool:
        """Raises Aborted if told to abort. Otherwise returns whether the run is stopping."""
        if self.abort:
            raise Aborted
        return self.drain
