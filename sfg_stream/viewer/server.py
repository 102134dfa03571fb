"""The viewer's HTTP server. Pages ask for each frame in turn, so nothing piles up for one that is slow or frozen."""

import asyncio
import base64
import errno
import logging
import math
import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from sfg_stream.bus.endpoints import is_loopback
from sfg_stream.errors import InputError, SfgError, describe
from sfg_stream.viewer.feed import Feed
from sfg_stream.viewer.guard import SECURITY_HEADERS, refusal
from sfg_stream.viewer.patches import Question, examine

log = logging.getLogger(__name__)

DEFAULT_PORT = 8765
_PAGE = Path(__file__).with_name("page")
_MAX_REQUEST_BYTES = 32 * 2**20
# A request for a frame holds a thread while it waits.
_THREADS = 32


@dataclass(frozen=True)
class _Seek:
    source: str
    direction: Literal["after", "before", "newest"]
    position: Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


@contextmanager
def serving(feed: Feed, host: str = "127.0.0.1", port: int | None = None) -> Iterator[None]:
    """Serve the page from another thread. Without a `port`, a free one stands in when the usual one is taken."""
    listener = _listen(host, port)
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, "sfg-viewer"))
    runner = web.AppRunner(_application(feed, host), access_log=None, shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    site = web.SockSite(runner, listener)
    loop.run_until_complete(site.start())
    thread = threading.Thread(target=loop.run_forever, name="sfg-viewer", daemon=True)
    thread.start()
    log.info("viewer at %s/", site.name)
    if not is_loopback(host):
        log.warning("anyone who can reach that address can watch the video")
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _listen(host: str, port: int | None) -> socket.socket:
    address = host, DEFAULT_PORT if port is None else port
    try:
        return socket.create_server(address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(f"can't serve the viewer on {host} port {address[1]}: {cause}") from None


def _application(feed: Feed, host: str) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if cause := refusal(request.headers.get("Host", ""), request.headers.get("Origin"), host):
            raise web.HTTPForbidden(text=cause)
        response = await handler(request)
        response.headers.update(SECURITY_HEADERS)
        return response

    app = web.Application(middlewares=[guarded], client_max_size=_MAX_REQUEST_BYTES)
    app.router.add_get("/", _index)
    app.router.add_static("/page", _PAGE)
    # Browsers name the Origin of every POST, and not of every GET.
    app.router.add_post("/status", _call(dict, lambda _: feed.status()))
    app.router.add_post("/frame", _call(_Seek, partial(_frame, feed)))
    app.router.add_post("/patches", _call(Question, examine))
    return app


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_PAGE / "index.html")


def _call(kind: type, answer: Callable[[Any], object]) -> Handler:
    """A handler that takes JSON of this kind and gives JSON, with the work done off the event loop."""

    def respond(body: bytes) -> bytes:
        return orjson.dumps(answer(msgspec.json.decode(body, type=kind)), option=orjson.OPT_SERIALIZE_NUMPY)

    async def handle(request: web.Request) -> web.Response:
        try:
            return web.Response(
                body=await asyncio.to_thread(respond, await request.read()), content_type="application/json"
            )
        except (SfgError, ValueError, msgspec.MsgspecError, ConnectionError) as error:
            raise web.HTTPBadRequest(text=describe(error)) from None

    return handle


def _frame(feed: Feed, seek: _Seek) -> dict[str, Any] | None:
    shot = (feed.before if seek.direction == "before" else feed.after)(seek.source, seek.position)
    if shot and seek.direction == "newest":
        shot = feed.before(seek.source, math.inf)
    if shot is None:
        return None
    preview, labels = shot.preview, shot.preview.labels
    return vars(labels) | {
        # Points to a hundredth of a pixel make half the text.
        "contours": vars(labels.contours) | {"points": labels.contours.points.ravel().round(2), "xyz": None},
        "regions": None if labels.regions is None else labels.regions.to_records(),
        "order": None if labels.order is None else labels.order.to_records(),
        "jpeg": base64.b64encode(preview.jpeg).decode(),
        "view_size": preview.view_size,
        "analysis": preview.analysis,
        "position": shot.position,
        "span": feed.span(seek.source),
    }
