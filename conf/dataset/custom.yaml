name: custom
path: null # an .npz file, a CSV file with a label column, or a folder of class folders
test_path: null # test rows in the same form, if path has none
test_share: 0.25 # drawn by the seed, if there are no test rows
classes: null # the labels in the order of the model's outputs, or the number of outputs
ignore: [] # columns of a CSV file to leave out
size: null # the side of images in folders; null is their commonest size
channels: 3 # or 1
load:
  _target_: advua.data.custom.load.load_data
  path: ${dataset.path}
  test_path: ${dataset.test_path}
  test_share: ${dataset.test_share}
  seed: ${seed}
  classes: ${dataset.classes}
  ignore: ${dataset.ignore}
  size: ${dataset.size}
  channels: ${dataset.channels}
