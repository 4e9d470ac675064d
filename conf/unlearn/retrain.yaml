_target_: advua.unlearning.retrain.Retrain
fit: null # the job fills in its own training
proxy_rate: ${oc.select:dataset.unlearn_rate,1.0e-4} # the search runs on first-order unlearning at this rate
