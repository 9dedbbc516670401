"""The jobs of the workflow: each reads frozen files, calls the library, and writes its own."""
