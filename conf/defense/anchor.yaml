_target_: advua.defenses.anchor.Anchor
damping: 0.01 # as a share of the mean sensitivity; less filters harder
forgetting: 1.25 # as a multiple of the bare unlearner's; above 1, as the calibration is not exact
probes: 2048 # attacked training rows, on which sensitivity is measured
requests: 8 # honest ones, on which forgetting is calibrated
request_rows: 100
