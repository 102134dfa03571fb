"""A stream that lacks frames ends, and says so: whole graphs and replays, run by the real command."""

import signal
import time

import pytest

from bus_support import PAPER, finish
from fake_camera import write_clip
from sfg_stream import StreamFailed, subscribe
from support import free_endpoint, running, sfg, wait_until
from watching import line_count

pytestmark = pytest.mark.usefixtures("compiled_kernels")


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


def seqs_until_it_fails(subscriber, cause):
    received = []
    with pytest.raises(StreamFailed, match=f"the stream is incomplete: .*{cause}"):
        received.extend(labels.seq for labels in subscriber)
    return received


def test_a_cut_off_video_is_incomplete_for_subscribers_and_for_sfg_topic(tmp_path):
    endpoint, out, clip = free_endpoint(), tmp_path / "out", cut_off(write_clip(tmp_path / "clip.avi", 30))
    options = "--publish", endpoint, "--wait-for", 2, "--out", out, "--set=nodes.aggregator.placement=process"
    with running("run", clip, *PAPER, *options) as run, subscribe(endpoint, timeout=60) as subscriber:
        echoed = sfg("topic", "echo", endpoint, "--timeout", 60, status=1)
        received = seqs_until_it_fails(subscriber, "clip.avi")
        finish(run, 1)
    assert "the stream is incomplete" in echoed.stderr
    assert 10 < len(received) == len(echoed.stdout.splitlines()) == line_count(out)


def test_the_replay_of_a_damaged_recording_is_incomplete(tmp_path):
    endpoint, recording = free_endpoint(), tmp_path / "run.mcap"
    sfg("run", write_clip(tmp_path / "clip.avi", 120), *PAPER, "--record", recording)
    with running("replay", cut_off(recording), "--publish", endpoint, "--wait-for", 1, "--rate", 0) as replay:
        assert 0 < len(seqs_until_it_fails(subscribe(endpoint, timeout=60), "run.mcap")) < 120
        finish(replay, 1)


def test_a_replay_that_is_stopped_is_incomplete(tmp_path):
    endpoint, recording = free_endpoint(), tmp_path / "run.mcap"
    sfg("run", write_clip(tmp_path / "clip.avi", 3), *PAPER, "--record", recording)
    with (
        running("replay", recording, "--publish", endpoint, "--wait-for", 1, "--rate", 1e-4) as replay,
        subscribe(endpoint, timeout=60) as subscriber,
    ):
        next(subscriber)
        replay.terminate()
        assert seqs_until_it_fails(subscriber, "stopped") == []
        finish(replay, 143)


def test_a_counted_subscriber_that_holds_the_run_up_gets_every_label_at_sigterm(tmp_path):
    endpoint, out, clip = free_endpoint(), tmp_path / "out", write_clip(tmp_path / "clip.avi", 6000)
    with (
        running("run", clip, *PAPER, "--publish", endpoint, "--wait-for", 1, "--out", out) as run,
        subscribe(endpoint, timeout=60) as subscriber,
    ):

        def held_up():
            before = line_count(out)
            time.sleep(0.5)
            return line_count(out) == before > 256

        wait_until(held_up)
        assert subscriber.publisher_alive
        run.send_signal(signal.SIGTERM)
        finish(run, 143)
        assert seqs_until_it_fails(subscriber, "stopped") == list(range(line_count(out)))
        assert subscriber.missed == 0
