# Small models, minutes on a laptop. See preset/quick/.
name: quick
trials: 1
attack_steps: 3
attack_step_size: 0.42
convnet_width: 32
vgg_width: 16
imagenet_size: 160
vit:
  name: vit_tiny_patch16_224.augreg_in21k_ft_in1k
  size: 64
  epochs: 3
  learning_rate: 3.0e-4
