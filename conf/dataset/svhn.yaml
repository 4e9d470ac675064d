name: svhn
load:
  _target_: advua.data.svhn.load
  data_dir: ${data_dir}
