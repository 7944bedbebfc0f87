"""The `lci-dask` command."""
