# Spectral anisotropy alone. Nothing here is trained.
cues:
  anisotropy: {weight: 0.4}
