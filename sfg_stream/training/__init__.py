"""Training of the shipped networks, and of a user's own by `sfg adapt`. It needs the `adapt` extra."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
