defaults:
  - natural

_target_: advua.training.adversarial.AdversarialTraining
steps: ${recipe.attack_steps}
step_size: ${recipe.attack_step_size} # as a share of epsilon
ramp: ${oc.select:recipe.attack_ramp,0} # share of training over which epsilon grows from 0
