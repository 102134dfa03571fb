# Spectral anisotropy alone, and depth where a frame has it. Only the depth cue is trained, on rendered scenes.
sampler: {flow_pixels: 6500}
cues:
  anisotropy: {weight: 0.4}
  depth: {prior: 1.5}
