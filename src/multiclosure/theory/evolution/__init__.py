"""The evolution of PDFs from Q0 to other scales, with HOPPET."""
