_target_: advua.models.timm_model.timm_model
name: null # any of timm.list_models(), with or without a tag
pretrained: ${oc.select:dataset.pretrained,false}
size: ${oc.select:dataset.size,null} # images are resized to this inside the model
