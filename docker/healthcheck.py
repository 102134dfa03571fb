"""Succeeds only if new labels come out of the pipeline. One whose camera has frozen still runs, and still answers."""

import os
import sys

from sfg_stream import SfgError, subscribe

try:
    # With `latest`, this never holds the pipeline up or counts toward its --wait-for.
    labels = subscribe(
        os.environ["SFG_ENDPOINT"],
        timeout=float(os.environ.get("SFG_HEALTH_SECONDS", 10)),
        latest=True,
        keys=os.environ.get("SFG_KEYS"),
    )
    print(f"labelled frame {next(iter(labels)).seq}")
except StopIteration:
    sys.exit("the stream has ended")
except (SfgError, TimeoutError) as error:
    sys.exit(str(error))
