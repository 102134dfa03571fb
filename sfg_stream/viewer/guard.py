"""Keeping other web sites, open in the same browser, away from the video."""

import re

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_PORT = re.compile(r":\d+\Z")
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\[[0-9a-f:.]+\]")
_LOOPBACK = {"localhost", "127.0.0.1", "[::1]"}
_EVERYWHERE = {"0.0.0.0", "::"}


def refusal(host: str, origin: str | None, listening_on: str) -> str | None:
    """Why a request with these headers is refused, if it is. Any port will do, so that tunnels work.

    A site can point its own name at this machine, but can't make the browser send any other name.
    """
    name = _PORT.sub("", host.lower())
    ours = name in _LOOPBACK or name.strip("[]") == listening_on.lower()
    if not (ours or (listening_on in _EVERYWHERE and _ADDRESS.fullmatch(name))):
        return "The viewer doesn't answer to this host name. Use the address that it printed."
    if origin not in (None, f"http://{host}"):
        return "The viewer answers only its own page."
    return None
