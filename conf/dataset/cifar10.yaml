name: cifar10
share: ${oc.select:recipe.cifar10_share,1.0} # of the training rows; model=vit takes 0.2
load:
  _target_: advua.data.cifar10.load
  data_dir: ${data_dir}
  share: ${dataset.share}
