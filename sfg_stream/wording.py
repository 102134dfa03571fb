"""Phrases that messages to users share."""


def counted(number: int, noun: str) -> str:
    """As in "1 frame" and "1,200 frames"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
