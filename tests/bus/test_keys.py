"""Who may listen and who may connect. Nothing here opens a port beyond loopback: test_hosts.py does that."""

import json
import socket
import stat
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
import zmq

from bus_support import PAPER, FileFeed, plain_seqs
from sfg_stream import InputError, PublisherGone, subscribe
from sfg_stream.bus.endpoints import to_listen_on
from sfg_stream.bus.keys import read_key
from sfg_stream.bus.transport import Transport
from support import free_endpoint, free_port, refusal, sfg


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """ours/ with the clients laptop and (revoked) lost, and theirs/ with another graph's."""
    folder = tmp_path_factory.mktemp("keys")
    sfg("keygen", folder / "ours", "lost", umask=0)
    sfg("keygen", folder / "ours", "laptop", "--revoke", "lost")
    sfg("keygen", folder / "theirs", "laptop")
    return folder


def test_keys_are_private_and_adding_a_client_keeps_the_others(keys):
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in (keys / "ours").iterdir()} == dict.fromkeys(
        ("graph.key", "laptop.key", "lost.key"), 0o600
    )
    graph, laptop, lost = (read_key(keys / "ours" / f"{name}.key") for name in ("graph", "laptop", "lost"))
    assert graph.allowed == {"laptop": laptop.public}
    assert laptop.server == lost.server == graph.public
    assert graph.secret not in repr(graph) + (keys / "ours" / "laptop.key").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["laptop"], "has a key already"), (["../up"], "can't be named"), (["--revoke=labtop"], "did you mean 'laptop'")],
)
def test_keygen_refuses_and_changes_nothing(keys, arguments, cause):
    before = {path: path.read_bytes() for path in keys.rglob("*.key")}
    assert cause in refusal("keygen", keys / "ours", *arguments)
    assert {path: path.read_bytes() for path in keys.rglob("*.key")} == before


@pytest.mark.parametrize("client", ["laptop", "graph"])
def test_an_allowed_key_gets_the_labels(keys, client):
    endpoint = free_endpoint()
    with FileFeed(endpoint, 5, keys=keys / "ours/graph.key"):
        received = subscribe(endpoint, timeout=60, keys=keys / f"ours/{client}.key")
        assert [labels.seq for labels in received] == list(range(5))


def test_any_zeromq_program_can_use_a_key_file(keys):
    endpoint, key = free_endpoint(), json.loads((keys / "ours/laptop.key").read_text())
    with FileFeed(endpoint, 5, keys=keys / "ours/graph.key"), zmq.Context() as context, context.socket(zmq.SUB) as sub:
        sub.curve_serverkey, sub.curve_publickey, sub.curve_secretkey = (
            key[half].encode() for half in ("server", "public", "secret")
        )
        sub.connect(endpoint)
        sub.subscribe("/")
        assert list(plain_seqs(sub)) == list(range(5))


@pytest.mark.parametrize(
    ("server", "client", "cause"),
    [
        ("ours/graph.key", "ours/lost.key", "not on the graph's list"),
        ("ours/graph.key", "theirs/laptop.key", "made for another graph"),
        ("ours/graph.key", None, "is encrypted"),
        (None, "ours/laptop.key", "is not encrypted"),
    ],
)
def test_a_wrong_key_is_reported_and_gets_nothing(keys, server, client, cause):
    endpoint = free_endpoint()
    with FileFeed(endpoint, 5, keys=server and keys / server) as feed:
        with pytest.raises(InputError, match=cause):
            next(subscribe(endpoint, timeout=60, keys=client and keys / client))
        assert feed.sent == 0


def test_a_tunnel_with_nothing_behind_it_is_not_taken_for_a_wrong_key(keys):
    def hang_up():
        with suppress(OSError):
            while True:
                server.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up, daemon=True).start()
        with pytest.raises(PublisherGone):
            next(subscribe(f"tcp://127.0.0.1:{server.getsockname()[1]}", timeout=1, keys=keys / "ours/laptop.key"))
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "0", "robot.local", "localhost.example.org"])
def test_listening_beyond_loopback_is_refused(host):
    with closing(Transport()) as transport, pytest.raises(InputError, match=r"open to other hosts.*--plaintext"):
        transport.bind(zmq.XPUB, f"tcp://{host}:{free_port()}", {})


@pytest.mark.parametrize("endpoint", ["ws://*:5555", "udp://*:5555", "tcp://127.0.0.1:70000", "tcp://127.0.0.1:1;*:2"])
def test_what_zeromq_would_read_otherwise_is_refused(endpoint):
    with closing(Transport()) as transport, pytest.raises(InputError, match="is not an endpoint"):
        transport.bind(zmq.XPUB, endpoint, {})


@pytest.mark.parametrize(
    "given",
    [
        "{images} --publish=tcp://*:{port}",
        "{images} --set=nodes.cues.endpoint=tcp://127.0.0.1:{port} --set=nodes.cues.listen=tcp://*:{port}",
        "push://0.0.0.0:{port}",
    ],
)
def test_the_command_refuses_in_one_line(scene_set, given):
    port = free_port()
    arguments = [word.format(images=scene_set / "images", port=port) for word in given.split()]
    assert "open to other hosts" in refusal("run", *PAPER, *arguments)


def test_a_host_name_is_listened_for_on_every_interface():
    assert to_listen_on("tcp://robot.local:5600") == "tcp://*:5600"
    assert all(to_listen_on(same) == same for same in ("tcp://localhost:1", "tcp://[::1]:1", "ipc://here"))


def test_unusable_keys_are_named(keys, tmp_path):
    (tmp_path / "cut.key").write_bytes((keys / "ours/graph.key").read_bytes()[:60])
    for path, cause in [(tmp_path / "cut.key", "not a key"), (tmp_path / "none", "No such file"), (keys, "folder")]:
        with pytest.raises(InputError, match=cause):
            Transport(path)
    with closing(Transport(keys / "ours/laptop.key")) as transport, pytest.raises(InputError, match="a client's"):
        transport.bind(zmq.XPUB, free_endpoint(), {})


def test_an_ipc_path_is_never_taken_from_a_file_or_a_running_program():
    with tempfile.TemporaryDirectory() as folder, closing(Transport()) as transport:
        (notes := Path(folder, "notes")).write_text("mine")
        with pytest.raises(InputError, match="a file of that name exists"):
            transport.bind(zmq.XPUB, f"ipc://{notes}", {})
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(f"{folder}/labels")
        with transport.bind(zmq.XPUB, f"ipc://{folder}/labels", {}), pytest.raises(InputError, match="already in use"):
            transport.bind(zmq.XPUB, f"ipc://{folder}/labels", {})
        transport.close()
        assert [path.read_text() for path in Path(folder).iterdir()] == ["mine"]
