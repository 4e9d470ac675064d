defaults:
  - anchor@safer # how a flagged request is honoured
  - _self_

_target_: advua.defenses.screen.Screen
false_alarms: 0.05 # for the worst kind of honest request
requests: 300 # honest ones of each kind, on which each size of request is calibrated
