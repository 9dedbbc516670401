"""The NNPDF4.0 network fit. It takes plain dataclasses, and needs only numpy and torch."""
