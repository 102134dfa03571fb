"""The errors that reach users. Each message is one line that names the cause."""


class SfgError(Exception):
    """A failure while running."""

    exit_status = 1


class InputError(SfgError, ValueError):
    """Something the user gave is missing, malformed or past a limit."""

    exit_status = 2


class MessageError(SfgError):
    """Bytes from the bus or a recording that are not a message we can read."""


class PeerLost(SfgError):
    """Another node failed or vanished. If that node left a cause, it is the one to report."""


class SourceLost(SfgError):
    """A live source froze or vanished. Raised from its `frames`, this has it closed and opened again."""


class StreamFailed(SfgError):
    """The graph that a subscriber listened to ended with a failure."""


class PublisherSilent(TimeoutError):
    """The publisher is running, but has no labels to send."""


class PublisherGone(TimeoutError):
    """Nothing answers at the endpoint."""


def describe(error: BaseException) -> str:
    """One line for an error; one that we didn't raise ourselves keeps its type's name."""
    text = " ".join(str(error).split())
    return text if isinstance(error, SfgError | OSError) else f"{type(error).__name__}: {text}"
