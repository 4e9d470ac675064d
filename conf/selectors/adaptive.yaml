adaptive:
  _target_: advua.selection.adaptive.Adaptive
  base: # the search that it starts from
    _target_: advua.selection.influence.Influence
  shortlist: 6 # rows scored exactly for each one taken
