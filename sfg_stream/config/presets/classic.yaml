# Anisotropy, shape and motion. The weights come from tools/fit_classic.py, which sees only rendered scenes.
cues:
  anisotropy: {weight: 0.20}
  shape:
  motion:
aggregator: {hold: 0.08}
