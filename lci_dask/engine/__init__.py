"""Dask: the chunked response matrix, and where its tasks run."""
