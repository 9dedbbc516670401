"""The Python side of the Snakemake workflow: planning a run, and the step that each rule calls."""
