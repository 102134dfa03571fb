"""Training of the default preset's network. `train.py` is the entry, and docs/model-card.md gives the recipe."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
