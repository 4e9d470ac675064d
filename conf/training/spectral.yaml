defaults:
  - natural

_target_: advua.training.spectral.SpectralTraining
lambda4: 0.09
power_steps: 1 # for each batch
