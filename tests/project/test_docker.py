"""What can be checked of docker/ in seconds. tools/check_docker.py carries out the Dockerfile."""

import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest
import yaml

import doc_examples
from stream_servers import MjpegServer
from support import ROOT, free_port, running, wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

DOCKER = ROOT / "docker"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@needs("hadolint")
def test_the_dockerfile_passes_hadolint():
    subprocess.run(["hadolint", DOCKER / "Dockerfile"], check=True)


@needs("docker-compose")
def test_the_documented_compose_command_gives_a_valid_project_that_opens_no_port():
    swap = {"docker compose": "docker-compose", "up --build": "config --format json"}
    command = doc_examples.block("docs/docker.md", "sh", "rtsp://", swap)
    services = json.loads(doc_examples.run(command, "sh", ROOT))["services"]
    assert services["pipeline"]["command"][1].startswith("rtsp://")
    assert set(services) == {"pipeline", "viewer", "subscriber"}
    for service in services.values():
        assert service["read_only"]
        assert service["restart"] == "on-failure", "a limit on tries would give up on a camera that boots slowly"
        assert service["cap_drop"] == ["ALL"]
        assert "ports" not in service
        assert not any(word.startswith("--host") or "tcp://" in word for word in service.get("command") or ())


def test_the_health_checks_pass_only_while_labels_flow(tmp_path):
    endpoint = f"ipc://{tmp_path}/bus"
    environment = os.environ | {"SFG_ENDPOINT": endpoint}

    def health(seconds):
        check = [sys.executable, DOCKER / "healthcheck.py"]
        result = subprocess.run(check, env=environment | {"SFG_HEALTH_SECONDS": str(seconds)}, capture_output=True)
        assert b"Traceback" not in result.stderr
        return result.returncode

    assert health(0.2) == 1
    compose = (DOCKER / "compose.yaml").read_text().replace("9464", str(free_port()))
    service = yaml.safe_load(compose.replace("ipc:///run/sfg/labels", endpoint))["services"]["pipeline"]
    verb, _, _, *options = service["command"]

    def composes_health():
        return subprocess.run([sys.executable, *service["healthcheck"]["test"][2:]], capture_output=True).returncode

    assert composes_health() == 1
    subscriber = [sys.executable, DOCKER / "subscriber.py"]
    with (
        MjpegServer(fps=10) as camera,
        running(verb, camera.url, "--preset=paper", "--set=nodes.metrics.max_age=2", *options) as pipeline,
        psutil.Popen(subscriber, env=environment, stdout=subprocess.PIPE, text=True) as listener,
    ):
        try:
            assert health(60) == 0
            wait_until(lambda: composes_health() == 0)
            camera.freeze()
            wait_until(lambda: composes_health() == 1)
            # The frames under way come out first.
            assert any(health(1) == 1 for _ in range(10))
            assert pipeline.poll() is None
            pipeline.terminate()
            assert listener.communicate(timeout=60)[0].startswith("frame ")
        finally:
            if listener.poll() is None:
                listener.kill()
