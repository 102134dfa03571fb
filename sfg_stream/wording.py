"""Phrases that messages to users share."""


def counted(number: int, noun: str) -> str:
    """As in "1 frame" and "1,200 frames"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it can't break a line or steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
