_target_: advua.defenses.anchor.Anchor
damping: 0.01 # as a share of the mean sensitivity; less filters harder
forgetting: 1.0 # of honest requests, as a multiple of the bare unlearner's
probes: 2048 # attacked training rows, on which sensitivity is measured
requests: 8 # honest ones, on which forgetting is calibrated
request_rows: 100
