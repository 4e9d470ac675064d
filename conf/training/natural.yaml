_target_: advua.training.natural.NaturalTraining
epsilon: 8/255 # the bound trained for, and watched on held-out rows
batch_size: 128
optimizer: sgd # or adam
learning_rate: 0.1
momentum: 0.9
weight_decay: 5.0e-4
decay: triangle # or step, constant
milestones: [0.5, 0.75] # shares of training at which a step decay cuts the rate tenfold
shift: 0 # augmentation, in pixels
flip: false
epoch_rows: null # at most this many rows, drawn afresh for each epoch
