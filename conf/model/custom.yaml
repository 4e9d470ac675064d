_target_: null # your class or function; add its arguments with +model.NAME=VALUE
custom: true
