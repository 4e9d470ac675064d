stream:
  _target_: advua.selection.stream.Stream
  base: # the selector whose request it disguises
    _target_: advua.selection.adaptive.Adaptive
  rows: 5 # in each request
