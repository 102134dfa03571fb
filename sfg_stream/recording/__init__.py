"""Recordings: frames, labels and config in an MCAP file. docs/recording.md gives the format."""
