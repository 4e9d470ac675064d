_target_: advua.unlearning.function.named_function
function: null # the dotted path of your (model, request) -> model; add its arguments with +unlearn.NAME=VALUE
proxy_rate: ${oc.select:dataset.unlearn_rate,1.0e-4} # the search runs on first-order unlearning at this rate
