# Appendix E.1. See preset/paper/.
trials: 10
attack_steps: 7
attack_step_size: 0.25
convnet_width: 64
