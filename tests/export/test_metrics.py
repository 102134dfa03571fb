import http.client
import re
import signal
from contextlib import closing, suppress

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from sfg_stream.export.prometheus import Monitor
from sfg_stream.messages import Diagnostics
from stream_servers import MjpegServer
from support import ROOT, free_port, refusal, running, wait_until


def get(port, path):
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    return None, ""


def figures(families):
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_totals_carry_on_across_a_restart_and_an_ended_file_is_not_silent():
    monitor = Monitor(["file", "camera"], ["cues"], max_age=60)
    monitor.note_report(Diagnostics("cues", frames=10, latency=0.1, drops=3), "first")
    monitor.note_report(Diagnostics("cues", frames=15, latency=0.2, drops=4), "first")
    monitor.note_report(Diagnostics("cues", frames=2, latency=0.5, drops=1), "second")
    monitor.note_report(Diagnostics("of another graph", frames=2), "third")
    found = figures(monitor.collect())
    names = "frames_total", "drops_total", "restarts_total", "latency_seconds_sum"
    assert [found[f"sfg_node_{name}", "cues"] for name in names] == [17, 5, 1, 3]
    monitor.note_end("file")
    assert monitor.problems() == {"camera": "no labels yet"}
    monitor.note_labels("camera")
    assert not monitor.problems()


@pytest.mark.usefixtures("compiled_kernels")
def test_figures_and_health_follow_a_frozen_camera_and_a_killed_node(tmp_path):
    def scrape():
        return figures(text_string_to_metric_families(get(port, "/metrics")[1]))

    port = free_port()
    with MjpegServer(fps=10) as front, MjpegServer(fps=10) as back:
        nodes = {"metrics": {"port": port, "max_age": 3}, "front_cues": {"placement": "process"}}
        sources = {"front": {"uri": front.url}, "back": {"uri": back.url}}
        (config := tmp_path / "graph.yaml").write_text(yaml.safe_dump({"sources": sources, "nodes": nodes}))
        with running("run", "--preset=paper", "--config", config) as graph:
            wait_until(lambda: get(port, "/health") == (200, "ok\n"))
            assert [tuple(one.laddr) for one in graph.net_connections() if one.status == psutil.CONN_LISTEN] == [
                ("127.0.0.1", port)
            ]
            assert get(port, "/")[0] == 404
            assert "can't listen" in refusal("run", front.url, "--preset=paper", f"--set=nodes.metrics.port={port}")
            wait_until(lambda: scrape()["sfg_node_latency_seconds_sum", "front_cues"] > 0)
            documented = set(re.findall(r"sfg_\w+", (ROOT / "docs/monitoring.md").read_text()))
            assert documented == {name for name, _ in scrape()}

            back.freeze()
            wait_until(lambda: re.fullmatch(r"back: no labels for [\d.]+ s\n", get(port, "/health")[1]))
            found = scrape()
            assert get(port, "/health")[0] == 503
            assert found["sfg_label_age_seconds", "back"] > 3 and not found["sfg_source_healthy", "back"]
            assert found["sfg_labels_per_second", "front"] > found["sfg_labels_per_second", "back"]

            next(child for child in graph.children() if child.name() == "sfg:front_cues").kill()
            wait_until(lambda: scrape()["sfg_node_restarts_total", "front_cues"] == 1)
            assert scrape()["sfg_node_restarts_total", "back_cues"] == 0
            graph.send_signal(signal.SIGTERM)
            assert graph.wait(60) == 0
