"""Phrases that messages to users share."""

import difflib
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """As in "1 frame" and "1,200 frames"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likeliest one meant, or else the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, 1):
        return f"did you mean '{close[0]}'?"
    return f"choose from {', '.join(choices)}" if choices else "there are none to choose from"


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it can't break a line or steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def valid_text(text: str) -> str:
    """Text that UTF-8 can hold: half a surrogate pair, or a stray byte of a file's name, becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
