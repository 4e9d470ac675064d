defaults:
  - retrain

_target_: advua.unlearning.sisa.SISA
shards: 5
slices: 3
