stream:
  _target_: advua.selection.stream.Stream
  base: # the selector whose request it disguises
    _target_: advua.selection.influence.Influence
  rows: 5 # in each request
