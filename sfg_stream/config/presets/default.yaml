# The learned detector and cue, with anisotropy and motion. Shape adds nothing beside the network, so it is left out.
contours:
  detector: learned
  snap: 0.0035
sampler: {spacing: 5, smoothing: 3}
cues:
  anisotropy: {weight: 0.08}
  motion: {carries: 0.8, stands_out: 2.0, occlusion: 2.5}
  learned: {weight: 0.56}
  depth:
aggregator:
  correlation: 0.55
  correlation_supplied: 0.23
  continuation: 0.35
  switch_cost: 0.3
  memory: 0.3
  caution: 0.6
  drift: 8
  consensus: 0
  hold: 0.2
regions: {threshold: 0.3}
