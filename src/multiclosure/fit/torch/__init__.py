"""The back end that trains a batch of replicas at once, as stacked single-precision tensors on a CPU or a GPU."""
