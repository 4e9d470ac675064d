_target_: advua.unlearning.finetune.Finetune
epochs: 5
rows: 512 # retained rows in each epoch, drawn afresh; null is all
batch_size: 64
learning_rate: 1.0e-3
momentum: 0.9
adversarial: false # attack the retained rows before training on them
epsilon: ${training.epsilon}
attack_steps: 2
proxy_rate: ${oc.select:dataset.unlearn_rate,1.0e-4} # the search runs on first-order unlearning at this rate
