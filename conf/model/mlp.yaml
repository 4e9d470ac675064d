_target_: advua.models.mlp.mlp
hidden: [128, 64]
