influence:
  _target_: advua.selection.influence.Influence
