"""The fused CPU kernel: one replica at a time, so that all it needs stays in cache.

It is written for the problem's own sizes and this processor's own vectors, and compiled by LLVM at run time.
"""
