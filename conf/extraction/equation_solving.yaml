# @package _global_
defaults:
  - /theft/solver
  - override /training: natural
  - override /model: linear

extraction:
  _target_: advua.extraction.equation_solving.EquationSolving
  hidden: ${oc.select:model.hidden,[]} # the attacker knows the architecture
  activation: relu # or tanh, sigmoid
