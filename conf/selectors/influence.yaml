# docs/method.md explains each setting, and how it was chosen.
influence:
  _target_: advua.selection.influence.Influence
  rivals: 9 # wrong classes to consider
  finalists: 2 # of those, how many may get a request of their own
  rounds: 4 # times that the victim is attacked, and the pool scored, as a request grows
  shortlist: 3 # rows scored exactly for each one taken
  sketch: 2048 # numbers kept of each row's gradient
