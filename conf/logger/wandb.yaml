_target_: advua.report.tracking.wandb_logger
project: advua
entity: null
group: ${group}
mode: null # online when logged in, else offline
