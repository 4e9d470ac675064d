name: digits
load:
  _target_: advua.data.digits.load
# A toy: the paper's rate of 1e-4 moves nothing here, and a tenth of the rows leaves no choice.
unlearn_rate: 2.0e-2
pool: 0.5
