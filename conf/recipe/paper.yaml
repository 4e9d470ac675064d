# Appendix E.1. See preset/paper/.
name: paper
trials: 10
attack_steps: 7
attack_step_size: 0.25
convnet_width: 64
vgg_width: 64
imagenet_size: 224
vit: # the paper gives no schedule
  name: vit_base_patch16_224.augreg_in21k
  size: 224
  epochs: 40
  learning_rate: 1.0e-4
