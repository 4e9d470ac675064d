_target_: advua.unlearning.function.named_function
function: null # the dotted path of your (model, request) -> model; add its arguments with +unlearn.NAME=VALUE
