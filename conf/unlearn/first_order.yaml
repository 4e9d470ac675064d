_target_: advua.unlearning.first_order.FirstOrder
rate: ${oc.select:dataset.unlearn_rate,1.0e-4}
