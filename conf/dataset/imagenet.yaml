name: imagenet
size: ${recipe.imagenet_size} # in pixels
load:
  _target_: advua.data.imagenet.load
  data_dir: ${data_dir}
  size: ${dataset.size}
pretrained: true
