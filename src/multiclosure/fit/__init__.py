"""Fitting replicas to data. It takes plain dataclasses, and needs only numpy, torch and, for `llvm`, llvmlite.

A `fitter.Fitter` is the way in. The loss, the sum rules, the stopping rule and the vetoes are defined in this package,
and two back ends carry them out: `torch` for batches of replicas, and `llvm` for one network at a time on a CPU.
"""
