"""Checks docker/ without a Docker engine. As root, with debootstrap and docker-compose on the PATH:

    python tools/check_docker.py FOLDER

It carries out the Dockerfile's own instructions in a clean Debian root under FOLDER. Then it starts the Compose file's
commands in the result, read-only and as the image's user, against a test camera in a private network. Prints JSON.
"""

import ctypes
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fake_camera import MjpegCamera

ROOT = Path(__file__).absolute().parents[1]
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What an engine would lend a build, so that it reaches the same package mirrors as the host.
_LENT_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT")
_NEW_NETWORK = 0x40000000
_CAMERA_PORT = 8080  # free, since the network is private
_LENT_FILES = ("/etc/resolv.conf", "/etc/hosts")


@dataclass
class Image:
    root: Path
    variables: dict[str, str] = field(default_factory=lambda: {"PATH": _PATH})
    user: str = "0"
    folder: str = "/"
    commands: dict[str, list[str]] = field(default_factory=dict)

    def command(self, words: list[str], mounts: dict[str, Path] | None = None, **variables: str) -> list[str]:
        """What runs `words` inside. With `mounts`, everything else is read-only."""
        root = shlex.quote(str(self.root))
        steps = [f"mount --bind {'-o ro' if mounts else ''} {root} {root}"]
        binds = {"/proc": Path("/proc"), "/dev": Path("/dev"), **(mounts or {})}
        steps += [f"mount --rbind {shlex.quote(str(source))} {root}{target}" for target, source in binds.items()]
        enter = ["chroot", f"--userspec={self.user}:{self.user}", str(self.root), "env", "-i", "-C", self.folder]
        enter += [f"{name}={value}" for name, value in (self.variables | variables).items()]
        return ["unshare", "--mount", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *enter, *words]

    def path(self, inside: str) -> Path:
        return self.root / Path(self.folder, inside).relative_to("/")


def instructions() -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)^\s*#.*\n", "", (ROOT / "docker" / "Dockerfile").read_text()).replace("\\\n", "")
    for line in filter(None, text.splitlines()):
        name, _, rest = line.partition(" ")
        yield name, rest


def build(folder: Path) -> Image:
    stages: dict[str, Image] = {}
    for name, rest in instructions():
        print(f"--- {name} {rest}", file=sys.stderr)
        if name == "FROM":
            base, _, stage = rest.partition(" AS ")
            image = stages[stage] = Image(_clean_root(base, folder, stage or "image"))
        elif name == "RUN":
            _run_step(image, rest)
        elif name == "COPY":
            _copy(image, rest.split(), stages)
        elif name == "ENV":
            image.variables |= dict(word.split("=", 1) for word in shlex.split(rest))
        elif name == "USER":
            image.user = rest
        elif name == "WORKDIR":
            image.folder = rest
            image.path(".").mkdir(exist_ok=True)
        elif name in ("HEALTHCHECK", "ENTRYPOINT", "CMD"):
            image.commands[name] = json.loads(rest[rest.index("[") :])
        else:
            sys.exit(f"this check doesn't know the instruction {name}")
    return image


def _clean_root(base: str, folder: Path, stage: str) -> Path:
    suite = base.removeprefix("debian:").removesuffix("-slim")
    clean, root = folder / suite, folder / f"stage-{stage}"
    if not clean.exists():
        _call("debootstrap", "--variant=minbase", suite, folder / "unfinished")
        _call("chroot", folder / "unfinished", "apt-get", "clean")
        (folder / "unfinished").rename(clean)
    shutil.rmtree(root, ignore_errors=True)
    _call("cp", "-a", clean, root)
    for name in _LENT_FILES:
        shutil.copyfile(name, f"{root}{name}")
    return root


def _run_step(image: Image, script: str) -> None:
    lent = {name: os.environ[name] for name in _LENT_VARIABLES if name in os.environ}
    if authorities := os.environ.get("PIP_CERT"):
        lent["PIP_CERT"] = "/tmp/authorities.pem"
        shutil.copyfile(authorities, image.path(lent["PIP_CERT"]))
    _call(*image.command(["sh", "-c", script], None, **lent))


def _copy(image: Image, words: list[str], stages: dict[str, Image]) -> None:
    origin = stages[words.pop(0).removeprefix("--from=")].root if words[0].startswith("--from=") else ROOT
    target = image.path(words.pop())
    target.mkdir(parents=True, exist_ok=True)
    for source in (origin / word.lstrip("/") for word in words):
        parent, name = (source, ".") if source.is_dir() else (source.parent, source.name)
        ignored = "--exclude=__pycache__" if origin == ROOT else ""
        # Through tar, which rounds file times to seconds as an image's layers do.
        _call("sh", "-c", f'tar -C "$1" {ignored} -c "$2" | tar -C "$3" -x', "sh", parent, name, target)


def _call(*words: str | Path) -> None:
    subprocess.run(words, check=True, stdout=sys.stderr)


class Deployment:
    """The Compose file's services, each with its own /tmp and all with one volume."""

    def __init__(self, image: Image, folder: Path, source: str) -> None:
        self._image, self._folder = image, folder
        compose = ["docker-compose", "-f", f"{ROOT}/docker/compose.yaml", "config", "--format", "json"]
        self.services = json.loads(subprocess.check_output(compose, env=os.environ | {"SOURCE": source}))["services"]
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # A new volume starts as a copy of the image's folder.
        _call("cp", "-a", image.path("/run/sfg"), folder / "bus")

    def command(self, service: str, words: list[str], **variables: str) -> list[str]:
        (scratch := self._folder / service).mkdir(exist_ok=True)
        scratch.chmod(0o1777)
        return self._image.command(words, {"/run/sfg": self._folder / "bus", "/tmp": scratch}, **variables)

    @contextmanager
    def started(self, service: str) -> Iterator[subprocess.Popen]:
        own = self.services[service]
        words = (own.get("entrypoint") or self._image.commands["ENTRYPOINT"]) + (own.get("command") or [])
        with subprocess.Popen(self.command(service, words), stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def becomes(self, service: str, healthy: bool) -> None:
        own = self.services[service].get("healthcheck")
        check = self.command(service, own["test"][1:] if own else self._image.commands["HEALTHCHECK"])
        for _ in range(10):
            if (subprocess.run(check, stdout=sys.stderr).returncode == 0) == healthy:
                return
            time.sleep(2)
        sys.exit(f"{service} never became {'healthy' if healthy else 'unhealthy'}")

    def expect_nothing_compiled(self, service: str) -> None:
        def kernels(folder: Path) -> dict[Path, bytes]:
            return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.nb?")}

        shipped, used = kernels(self._image.path("/opt/sfg")), kernels(self._folder / service)
        _expect(bool(shipped) and shipped == used, f"{service} compiled {dict(used.items() - shipped.items()).keys()}")


def exercise(image: Image, folder: Path) -> dict[str, Any]:
    with ExitStack() as stack:
        camera = stack.enter_context(MjpegCamera(_CAMERA_PORT, fps=10))
        deployment = Deployment(image, folder, camera.url)
        running = {name: stack.enter_context(deployment.started(name)) for name in deployment.services}
        deployment.becomes("pipeline", healthy=True)
        deployment.becomes("viewer", healthy=True)
        listening = {line.split()[3] for line in subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()}
        _expect(all(address.startswith("127.0.0.1:") for address in listening), f"listening on {listening}")
        _expect(Path(f"/proc/{running['pipeline'].pid}").stat().st_uid != 0, "the pipeline runs as root")
        camera.freeze()
        deployment.becomes("pipeline", healthy=False)
        camera.resume()
        deployment.becomes("pipeline", healthy=True)
        for name in ("pipeline", "viewer"):
            running[name].send_signal(signal.SIGTERM)
            _expect(running[name].wait(10) == 0, f"{name} did not stop cleanly")
            deployment.becomes(name, healthy=False)
        heard = running["subscriber"].communicate(timeout=10)[0].count("contours")
        _expect(heard > 0 and running["subscriber"].returncode == 0, "the subscriber heard no labels, or failed")
    deployment.expect_nothing_compiled("pipeline")
    demo = [*image.commands["ENTRYPOINT"], "demo", "--frames", "3", "--overlay", "/tmp/demo.mp4"]
    _call(*deployment.command("old-cpu", demo, NUMBA_CPU_NAME="generic"))
    deployment.expect_nothing_compiled("old-cpu")
    return {"frames_heard": heard, "root_mb": _megabytes(image.root), "opt_sfg_mb": _megabytes(image.path("/opt/sfg"))}


def _expect(condition: bool, otherwise: str) -> None:
    if not condition:
        sys.exit(otherwise)


def _megabytes(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-s", "--block-size=MB", folder]).split(b"MB")[0])


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-") or os.geteuid() != 0:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir(exist_ok=True)
    image = build(folder)
    # The build needed the network. Nothing after it does.
    if ctypes.CDLL(None).unshare(_NEW_NETWORK):
        sys.exit("can't make a private network")
    _call("ip", "link", "set", "lo", "up")
    print(json.dumps(exercise(image, folder / "containers")))


if __name__ == "__main__":
    main()
