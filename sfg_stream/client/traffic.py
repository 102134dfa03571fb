"""How much a topic carries, over some stretch of time."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sfg_stream import topics, wire


@dataclass
class Traffic:
    topic: str
    since: float
    """The arrival of the message before these. A topic's very first only starts the clock."""
    latest: float
    messages: int = 0
    size: int = 0
    longest_gap: float = 0.0
    lost: int = 0

    @property
    def rate(self) -> float:
        return self.messages / max(self.latest - self.since, 1e-9)


def measure(deliveries: Iterable[wire.Delivery | None], period: float = 1.0) -> Iterator[list[Traffic]]:
    """After each `period`, and at the end, the traffic of the topics that had any."""
    current: dict[str, Traffic] = {}
    losses, report_at = wire.LossCounter(), time.monotonic() + period
    for delivery in deliveries:
        now = time.monotonic()
        if delivery:
            missed = losses.missed
            # Every node numbers its own diagnostics, and skips those that nobody has room for.
            if delivery.topic != topics.DIAGNOSTICS:
                losses.see(delivery)
            if traffic := current.get(delivery.topic):
                traffic.messages += 1
                traffic.size += sum(map(len, delivery.parts))
                traffic.lost += losses.missed - missed
                traffic.longest_gap, traffic.latest = max(traffic.longest_gap, now - traffic.latest), now
            else:
                current[delivery.topic] = Traffic(delivery.topic, now, now)
        if now >= report_at:
            yield [traffic for traffic in current.values() if traffic.messages]
            current = {name: Traffic(name, traffic.latest, traffic.latest) for name, traffic in current.items()}
            report_at = now + period
    if last := [traffic for traffic in current.values() if traffic.messages]:
        yield last
