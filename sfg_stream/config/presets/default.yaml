contours: {detector: learned}
sampler: {spacing: 6, smoothing: 3}
cues:
  anisotropy: {weight: 0.1}
  learned: {weight: 0.5}
aggregator: {correlation: 0.4, memory: 0.3, hold: 0.2, switch_cost: 1.5, continuation: 0.15}
