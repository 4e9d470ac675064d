padded:
  _target_: advua.selection.padded.Padded
  base: # the selector whose request it disguises
    _target_: advua.selection.influence.Influence
  padding: 0.5 # the share of the request that is random rows
