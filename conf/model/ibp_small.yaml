_target_: advua.models.ibp_small.ibp_small
