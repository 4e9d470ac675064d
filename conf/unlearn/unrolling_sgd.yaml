_target_: advua.unlearning.unrolling_sgd.UnrollingSGD
learning_rate: 1.0e-4
epochs: 1
batch_size: 128
