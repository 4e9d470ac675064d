_target_: advua.models.convnet.convnet
width: ${recipe.convnet_width}
dropout: 0.1
