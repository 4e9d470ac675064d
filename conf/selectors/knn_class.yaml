knn_class:
  _target_: advua.selection.knn_class.KNNClass
