"""The Python side of the Snakemake workflow: planning a run, and the function that each rule calls."""
