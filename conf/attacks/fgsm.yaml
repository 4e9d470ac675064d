fgsm:
  _target_: advua.attacks.fgsm.FGSM
