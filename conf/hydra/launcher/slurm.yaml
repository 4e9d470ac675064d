# Any other setting of submitit_slurm works too, such as account, qos, constraint or setup.
defaults:
  - submitit_slurm

partition: null # the cluster's default
timeout_min: 240
max_num_timeout: 20 # how often a job that meets that limit is queued again, to go on
array_parallelism: 64 # jobs of the array that may run at once
nodes: ${oc.select:trainer.num_nodes,1}
tasks_per_node: ${device_count:${trainer.devices}}
gpus_per_node: ${wanted_gpus:${trainer.accelerator},${.tasks_per_node}} # one a task with trainer.accelerator=gpu
cpus_per_task: null
mem_gb: null
