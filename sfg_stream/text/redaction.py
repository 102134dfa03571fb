"""Keeping passwords out of whatever is shown, sent or stored."""

import re

HIDDEN = "***"

# People type passwords unescaped, so one runs to the last @ whatever it holds. A URL that was taken for a path
# has lost a slash.
_PASSWORD = re.compile(r"(://?[^\s:/]*:)(?:(?!://).)*(?=@)")
_TOKEN_AS_USER = re.compile(r"(://?)[^\s:/]+(?=@[^\s@/]*(?:[\s/]|$))")
_SECRET_PARAMETER = re.compile(
    r"((?:pass(?:word|wd|phrase)?|pwd|pw|loginpas|token|key|secret|auth|sig(?:nature)?|credentials?|jwt)=)[^\s&]+",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Hides the passwords and tokens of any URLs in `text`. Give it single values or messages, not whole documents."""
    if ":/" not in text:
        return text
    for pattern in (_PASSWORD, _TOKEN_AS_USER, _SECRET_PARAMETER):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
