"""The part of test_batch.py that needs a Ray cluster. It runs under tools/loopback-only, with sfg's options."""

import os
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

import psutil

import doc_examples
from support import running, wait_until


def workers():
    found = []
    for process in psutil.process_iter(["cmdline", "cwd"]):
        if "sfg_stream.batch.worker" in (process.info["cmdline"] or ()) and process.info["cwd"] == str(Path.cwd()):
            found.append(process)
    return found


def use(address, options):
    example = doc_examples.block("docs/batch.md", "sh", "--ray", {"head:6379": " ".join([address, *options])})
    # As users start it from a clone. Ray has a hook for `uv run`, which uploads the working folder.
    launcher = "uv run --no-project --offline " if shutil.which("uv") else ""
    (deep := Path(os.environ["HOME"], "t" * 120)).mkdir()
    with doc_examples.started(launcher + example, "sh", Path.cwd(), {"TMPDIR": str(deep)}) as job:
        errors = job.communicate()[1]
    assert job.returncode == 1, errors
    assert not list(Path(os.environ["HOME"]).rglob("_ray_pkg_*"))
    assert "sfg: failed archive/crashes: its worker died (killed by SIGSEGV)\nsfg: 1 failed, 1 labelled\n" in errors, (
        errors
    )

    with running("batch", "archive/door.mp4", "slow", "--out-dir", "labels", "--ray", address, *options) as process:
        wait_until(Path("hanging").exists)
        assert len(workers()) == 1
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 130, errors
    assert "1 up to date, stopped with 1 to go" in errors, errors
    wait_until(lambda: not workers())


def main(home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    # Even with usage statistics off, Ray asks the cloud providers' metadata addresses unless it finds this file.
    Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    # The second setting, despite its name, makes Ray use loopback without probing for a route to the outside.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", HOME=home, RAY_TMPDIR=home)
    import ray

    # Only sfg's own dealings with the working folder are under test.
    ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    folder = Path.cwd()
    os.chdir(home)
    cluster = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 * 2**20)
    os.chdir(folder)
    try:
        use(cluster.address_info["gcs_address"], sys.argv[1:])
    finally:
        ray.shutdown()


if __name__ == "__main__":
    # The path of one of Ray's sockets in it may have 107 bytes at most.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        main(folder)
