contours: {detector: learned}
sampler: {spacing: 6, smoothing: 3}
cues:
  anisotropy: {weight: 0.1}
  motion: {weight: 0.8}
  learned: {weight: 0.5}
aggregator: {correlation: 0.4, memory: 0.3, caution: 0.6, drift: 8, consensus: 0, switch_cost: 0.3, continuation: 0.15}
