from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from sfg_stream.cli.options import Command, keys_option

if TYPE_CHECKING:
    from sfg_stream.client.listener import Listener
    from sfg_stream.client.traffic import Traffic


@click.group("topic")
def command() -> None:
    """Look at what a running graph publishes."""


def _connection_options(function: Command) -> Command:
    timeout = click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=10,
        show_default=True,
        metavar="SECONDS",
        help="Give up when the publisher is gone this long.",
    )
    return click.argument("endpoint")(keys_option(timeout(function)))


def _topic_options(function: Command) -> Command:
    count = click.option("-n", "--count", type=click.IntRange(1), metavar="N", help="Stop after N messages or reports.")
    return _connection_options(click.argument("topic", required=False)(count(function)))


@contextmanager
def _listening(endpoint: str, keys: str | None, timeout: float) -> Iterator["Listener"]:
    from sfg_stream.bus.transport import Transport
    from sfg_stream.client.listener import Listener

    with closing(Transport(keys)) as transport:
        yield Listener(transport, endpoint, timeout)


@command.command("list")
@_connection_options
def list_topics(**connection: Any) -> None:
    """Name the topics, and the type of each one's messages."""
    with _listening(**connection) as listener:
        width = max(map(len, listener.topics))
        for name, kind in listener.topics.items():
            click.echo(f"{name:{width}}  {kind}")


@command.command()
@_topic_options
def echo(topic: str | None, count: int | None, **connection: Any) -> None:
    """Print each message as a line of JSON. TOPIC is every source's labels unless given."""
    with _listening(**connection) as listener:
        for delivery in islice(filter(None, listener.follow(topic)), count):
            click.echo(_json_line(delivery.message), nl=False)


@command.command()
@_topic_options
def hz(**options: Any) -> None:
    """Report a topic's rate each second. TOPIC is every source's labels unless given."""
    _report(lambda t: f"{t.rate:.1f} Hz, longest gap {1000 * t.longest_gap:.0f} ms, {t.lost} lost", **options)


@command.command()
@_topic_options
def bw(**options: Any) -> None:
    """Report a topic's bandwidth each second. TOPIC is every source's labels unless given."""
    _report(
        lambda t: f"{t.rate * t.size / t.messages / 1e3:,.1f} kB/s, {t.size // t.messages:,} B a message", **options
    )


def _report(describe: Callable[["Traffic"], str], topic: str | None, count: int | None, **connection: Any) -> None:
    from sfg_stream.client.traffic import measure

    with _listening(**connection) as listener:
        for report in islice(measure(listener.follow(topic)), count):
            click.echo("\n".join(f"{traffic.topic}: {describe(traffic)}" for traffic in report) or "no messages")


def _json_line(message: object) -> bytes:
    import base64

    import orjson

    from sfg_stream.messages import Preview
    from sfg_stream.messages.labels import Labels

    if isinstance(message, Labels):
        return message.to_line()
    if isinstance(message, Preview):
        message = vars(message) | {
            "labels": message.labels.to_record(),
            "jpeg": base64.b64encode(message.jpeg).decode(),
        }
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
