"""The back end that trains one network at a time on a CPU, so that all it needs stays in the cache.

Its kernel is written for the sizes of the inputs and for this processor's vectors, and is compiled by LLVM as the fit
starts. `docs/kernel.md` is the guide to changing it.
"""
