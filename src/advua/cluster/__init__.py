"""Where a job runs: its processes, its share of a node, and SLURM."""
