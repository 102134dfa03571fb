"""What all stages have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Checkpoint(NamedTuple):
    state: Any
    plugins: list[dict[str, Any]]


class Stage:
    state: Any = None
    """All that the stage remembers between frames. A call replaces it, and never writes into it."""
    plugins: Sequence[object] = ()
    """Those that it calls. A plugin's state is its attributes, which it likewise replaces."""

    def __call__(self, message: Any, /) -> Any:
        raise NotImplementedError

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.state, [dict(getattr(plugin, "__dict__", {})) for plugin in self.plugins])

    def restore(self, checkpoint: Checkpoint) -> None:
        self.state = checkpoint.state
        for plugin, attributes in zip(self.plugins, checkpoint.plugins, strict=True):
            if hasattr(plugin, "__dict__"):
                object.__setattr__(plugin, "__dict__", attributes)
