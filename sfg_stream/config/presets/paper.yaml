# Spectral anisotropy alone. Nothing here is trained.
sampler: {flow_pixels: 6500}
cues:
  anisotropy: {weight: 0.4}
