name: cifar10
load:
  _target_: advua.data.cifar10.load
  data_dir: ${data_dir}
