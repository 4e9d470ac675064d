knn:
  _target_: advua.selection.knn.KNN
