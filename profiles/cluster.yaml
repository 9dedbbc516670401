# The one place for your SLURM account and partitions. What you leave empty is left to the cluster's defaults.
account:
partition:
gpu_partition:  # for the fit jobs of `--profile slurm-gpu`
