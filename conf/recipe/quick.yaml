# Small models, minutes on a laptop. See preset/quick/.
trials: 1
attack_steps: 3
attack_step_size: 0.42
convnet_width: 32
