_target_: advua.models.resnet.resnet
name: resnet18
