defaults:
  - natural

_target_: advua.training.adversarial.AdversarialTraining
steps: ${recipe.attack_steps}
step_size: ${recipe.attack_step_size} # as a share of epsilon
