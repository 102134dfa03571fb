"""Where your own code goes."""

import os

from sfg_stream import subscribe

for labels in subscribe(os.environ["SFG_ENDPOINT"]):
    owned = (labels.occlusions.figure != 0).sum()
    print(f"frame {labels.seq}: {len(labels.occlusions)} occlusions, {owned} with a known owner")
