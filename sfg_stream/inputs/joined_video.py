"""Reading whole segments of video that were joined end to end, as `cat` does with a dashcam's, as one video."""

from collections.abc import Iterator

import av


class Joins:
    def __init__(self, track: "av.VideoStream") -> None:
        self._format = track.container.format
        self._period = (
            round(1 / (track.guessed_rate * track.time_base)) if track.guessed_rate and track.time_base else 1
        )
        self.starts: set[int] = set()
        """The times of the segments whose clock began anew."""

    def mend(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        if self._format.name == "mpegts":
            packets = _blame_gaps(packets)
        may_jump = av.format.Flags.ts_discont in av.format.Flags(self._format.flags)
        return self._run_on(packets) if may_jump else packets

    def _run_on(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Where time goes back at a key frame, go on from the frame before."""
        offset, latest = 0, None
        for packet in packets:
            if packet.pts is not None:
                if packet.is_keyframe and latest is not None and packet.pts + offset <= latest:
                    offset = latest + self._period - packet.pts
                    self.starts.add(packet.pts + offset)
                packet.pts += offset
                latest = packet.pts if latest is None else max(latest, packet.pts)
            yield packet


def _blame_gaps(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """FFmpeg flags a jump in a transport stream's counter one frame early. Before a key frame, the jump is a join."""
    held, after_jump = None, False
    for packet in packets:
        if held is not None:
            held_jump, held.is_corrupt = held.is_corrupt, after_jump and not packet.is_keyframe
            yield held
            after_jump = held_jump
        held = packet
    if held is not None:
        held.is_corrupt = held.is_corrupt or after_jump
        yield held
