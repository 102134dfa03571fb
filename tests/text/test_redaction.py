"""No secret and no control character leaves in a message."""

import pytest

from sfg_stream.text.redaction import redact, safe_line
from sfg_stream.text.wording import valid_text
from support import refusal


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://cam/video?u=a&p=SECRET", "http://cam/video?u=a&p=***"),
        ("cam/video.cgi?u=a&P=SECRET&fps=5", "cam/video.cgi?u=a&P=***&fps=5"),
        ("can't open http://cam/?X-Amz-Any=SE:CRET: refused", "can't open http://cam/?X-Amz-Any=***: refused"),
        ("srt://cam:9000?streamid=#!::r=SECRET,m=request", "srt://cam:9000?streamid=***"),
        ("rtmp://host/live/SECRET", "rtmp://host/live/***"),
        ("RTMPS://host:443/app/more/SECRET?x failed", "RTMPS://host:443/app/*** failed"),
        ("rtmp://host/SECRET", "rtmp://host/***"),
        ("rtmp://me:SECRET@host/live/SECRET", "rtmp://me:***@host/live/***"),
        ("rtmp//host/live/SECRET", "rtmp//host/live/***"),
        ("rtsps://nvr:7441/a1SECRETb2c3d4e5?enableSrtp", "rtsps://nvr:7441/***?enableSrtp"),
        ("rtsp//admin:SEC RET@host/a", "rtsp//admin:***@host/a"),
        ("rtsp/admin:SECRET@host", "rtsp/admin:***@host"),
        ("rtsp;//admin:SECRET@host", "rtsp;//admin:***@host"),
        ("rtsp:admin:SECRET@host", "rtsp:admin:***@host"),
        (r"rtsp:\\admin:SECRET@host", r"rtsp:\\admin:***@host"),
        ("rstp//admin:SECRET@host", "rstp//admin:***@host"),
        ("no file 'admin:SE/CR@ET@host/a' here", "no file 'admin:***@host/a' here"),
    ],
)
def test_secrets_are_hidden_once(text, shown):
    assert redact(text) == redact(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://cam:554/cam/realmonitor?channel=1&subtype=0",
        "rtsp://cam/Streaming/Channels/101",
        "ipc:///tmp/0123456789abcdef0123/1",
        "12:30@2x.png can't be read",
        "ingest: unknown key 'spcing'; did you mean 'spacing'?",
        r"C:\me@home\clip.mp4",
    ],
)
def test_harmless_text_stays(text):
    assert redact(text) == text


def test_control_characters_are_spelt_out():
    assert safe_line("é\x1b[2J\n\x9b\u202e\udce9.png") == r"é\x1b[2J\n\x9b\u202e\udce9.png"


def test_only_what_utf8_cannot_hold_is_replaced():
    assert valid_text("é😀\ud83d-\udce9") == "é😀\ufffd-\ufffd"


def test_the_command_shows_neither(tmp_path):
    line = refusal("run", "rtsp//admin:SECRET@host/\x1b]0;title\x07", "--preset", "paper", cwd=tmp_path)
    assert line.isprintable()
    assert "SECRET" not in line
    assert r"\x1b]0;title\x07" in line
