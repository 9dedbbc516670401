"""The account and partitions that cluster jobs use, from `profiles/cluster.yaml`."""

from pathlib import Path

from multiclosure.card.sections import Section, Text, read_section


class Cluster(Section):
    account: Text | None = None
    partition: Text | None = None
    gpu_partition: Text | None = None


def slurm_resources(path: Path, *, gpu: bool) -> dict[str, str]:
    """What the file sets, as Snakemake resources. What it leaves empty is left to SLURM's defaults."""
    cluster = read_section(Cluster, path, {})
    partition = cluster.gpu_partition if gpu else cluster.partition
    return {
        key: value for key, value in {"slurm_account": cluster.account, "slurm_partition": partition}.items() if value
    }
