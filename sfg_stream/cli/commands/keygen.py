import re
from pathlib import Path

import click

from sfg_stream.errors import InputError


@click.command("keygen")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("clients", metavar="[CLIENT]...", nargs=-1)
@click.option("--revoke", multiple=True, metavar="CLIENT", help="Take this client off the allowed list.")
def command(folder: Path, clients: tuple[str, ...], revoke: tuple[str, ...]) -> None:
    """Make the keys that let a graph listen beyond loopback.

    FOLDER/graph.key is for the hosts that run nodes, and lists the allowed clients. FOLDER/CLIENT.key is for that
    client alone. Run it again to add or revoke clients; no key is ever replaced.
    """
    from msgspec.structs import replace

    from sfg_stream.bus.keys import GRAPH, Key, read_key, write_key
    from sfg_stream.text.wording import printable, suggest

    graph_path = folder / f"{GRAPH}.key"
    graph = read_key(graph_path) if graph_path.exists() else Key.generate()
    for name in revoke:
        if name not in graph.allowed:
            raise InputError(f"no client named '{name}' is allowed; {suggest(name, graph.allowed)}")
    allowed = {name: public for name, public in graph.allowed.items() if name not in revoke}
    for name in clients:
        if name.lower() == GRAPH or not re.fullmatch(r"[\w-]{1,100}", name):
            raise InputError(f"a client can't be named '{name}': use letters, digits, - and _, and not '{GRAPH}'")
        if name in allowed or (folder / f"{name}.key").exists():
            raise InputError(f"the client '{name}' has a key already; to replace it, revoke it and delete its file")

    keys = {name: Key.generate(graph.public) for name in clients}
    keys[GRAPH] = replace(graph, allowed=allowed | {name: key.public for name, key in keys.items()})
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name, key in keys.items():
            write_key(folder / f"{name}.key", key)
            click.echo(printable(f"Wrote {folder / name}.key"))
    except OSError as error:
        raise InputError(f"can't write keys in {folder}: {error.strerror}") from None
    click.echo(f"Allowed clients: {', '.join(keys[GRAPH].allowed) or 'none'}")
