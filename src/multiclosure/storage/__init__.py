"""Files: the Parquet format, the shared cache, and a study's stored results."""
