# For files and fast machines: several looks at every frame.
preset: default
contours: {max_pixels: 400000}
aggregator: {switch_cost: 0.6}
cues:
  learned: {looks: [2, 1.4, 0.9, 0.6]}
