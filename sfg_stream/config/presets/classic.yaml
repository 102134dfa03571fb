# Anisotropy, shape and motion. The weights come from tools/fit_classic.py, which sees only rendered scenes.
sampler: {smoothing: 3}
cues:
  anisotropy: {weight: 0.18}
  shape:
  motion:
  depth: {prior: 1.5}
aggregator: {hold: 0.08, memory: 0.25, switch_cost: 0.4, caution: 0.5, consensus: 0.1}
