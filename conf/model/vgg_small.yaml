_target_: advua.models.vgg.vgg_small
width: ${recipe.vgg_width}
