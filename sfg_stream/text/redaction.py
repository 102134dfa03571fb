"""Keeping passwords out of whatever is shown, sent or stored."""

import re

from sfg_stream.text.wording import printable

HIDDEN = "***"

# Schemes are mistyped, and a URL that was taken for a path has lost a slash.
_STREAM = r"\b(?:rtsps?|rtmp\w{0,2}|https?|srt)[:;/\\]{1,4}"
_SCHEME = rf"(?:://?|{_STREAM}(?![:;/\\]))"
# The colon or comma that follows an address in a sentence is no part of it.
_VALUE = r"(?:[^\s&:,]|[:,](?=\S))+"
_HARMLESS_KEYS = (
    "u|usr|user|username|action|camera|channel|subtype|stream|profile|size|resolution|width|height|fps|quality"
    "|codec|videocodec|mode|transport|timeout|latency"
)
# In each pattern, what follows the first group is the secret.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # People type passwords unescaped, so one runs to the last @ whatever it holds.
        rf"({_SCHEME}[^\s:/]{{0,256}}:)(?:(?!://).)*(?=@)",
        # The same with no scheme at all. One letter before the colon would be a Windows drive.
        r"((?<![^\s'\"=])(?!\S{0,256}(?::/|:\*\*\*@))[a-z][^\s:]{1,256}:)\S+(?=@)",
        # A token in place of the user.
        r"(://?)[^\s:/]+(?=@[^\s@/]*(?:[\s/]|$))",
        # Every maker names its query's keys differently, so a value is shown only if it is known to be harmless.
        rf"((?<=\S)[?&](?!(?:{_HARMLESS_KEYS})=)[^\s?&=]+=){_VALUE}",
        # An RTMP stream's key is what follows the application's name.
        rf"(\brtmp\w{{0,2}}[:;/\\]{{1,4}}[^\s/:;\\][^\s/]*/(?:[^\s/]+/)?){_VALUE}",
    )
]
# Outside a URL these are ordinary words and names.
_SECRETS_IN_URLS = [
    re.compile(
        r"((?:pass(?:word|wd|phrase)?|pwd|pw|loginpas|token|key|secret|auth|sig(?:nature)?|credentials?|jwt)=)"
        + _VALUE,
        re.IGNORECASE,
    ),
    # A long run of mixed letters and digits, as a whole part of the path or as the whole query.
    re.compile(
        rf"({_STREAM}[^\s/:]\S{{0,512}}?[/?])(?=[^\W_]*\d)(?=[^\W_]*[A-Za-z])[^\W_]{{16,}}(?![^\s/?:,'\"])",
    ),
]


def redact(text: str) -> str:
    """Hides the passwords and tokens of any URLs in `text`. Give it single values or messages, not whole documents."""
    for pattern in _SECRETS + (_SECRETS_IN_URLS if re.search(_SCHEME, text, re.IGNORECASE) else []):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def safe_line(message: str) -> str:
    """A message as it may leave for a terminal or a log: on one line, without secrets or control characters."""
    return redact(printable(message))
