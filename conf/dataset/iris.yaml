name: iris
load:
  _target_: advua.data.iris.load
unlearn_rate: 1.0e-2 # the paper's, for its MLP on Iris
pool: 0.5
