"""How a reader outside the graph learns that a stream was not whole."""

from sfg_stream.errors import StreamFailed
from sfg_stream.messages.control import GRAPH_FAILED, EndOfStream


class Ending:
    """Follows the ends of the sources that a reader takes. One that is incomplete doesn't cut the others short."""

    def __init__(self, one_topic: bool) -> None:
        self._one_topic, self._cause = one_topic, ""

    def is_final(self, end: EndOfStream) -> bool:
        """Whether nothing more will come. Raises StreamFailed instead if something is missing."""
        self._cause = self._cause or end.incomplete or (GRAPH_FAILED if end.failed else "")
        final = end.last or end.failed or self._one_topic
        if final and self._cause:
            raise StreamFailed(f"the stream is incomplete: {self._cause}")
        return final
