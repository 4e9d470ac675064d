name: digits
load:
  _target_: advua.data.digits.load
unlearn_rate: 1.0e-2 # a toy: the paper's 1e-4 moves nothing here
