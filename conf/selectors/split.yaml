split:
  _target_: advua.selection.split.Split
  base: # the selector whose request it disguises
    _target_: advua.selection.influence.Influence
  parts: 3 # requests
