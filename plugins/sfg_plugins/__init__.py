"""The built-in sources, detectors and cues, registered by entry point as anyone else's would be."""
