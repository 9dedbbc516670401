# File names decide what runs, and each study has its own lock, so Snakemake's records are not needed.
# These keys override any other profile's.
drop-metadata: true
ignore-incomplete: true
nolock: true
rerun-triggers: [mtime]
scheduler: greedy
force-use-threads: true  # a rule only starts a process and waits for it
