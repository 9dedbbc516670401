"""The forward map from PDFs at Q0 to observables, and the PDFs that go into it."""
