# The account and partitions are in ../cluster.yaml. Each rule estimates its own time and memory.
executor: slurm
jobs: 200
local-cores: 2
retries: 2
keep-going: true
latency-wait: 60
# sacct never answers on a cluster without accounting. The plugin turns to it if squeue forgets jobs too soon.
slurm-status-command: squeue
set-resources:
  fit_block:
    on_cluster: 1  # so that `device: auto` ignores any GPU of the login node
