"""Cues: evidence, at each sample, of which side is in front."""
