_target_: advua.defenses.repair.Repair
steps: 16
batch_size: 32
probes: 2048 # attacked training rows, from whose retained ones the batches are drawn
