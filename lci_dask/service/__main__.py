"""The process of a detached driver, on this machine or in a Slurm head job."""

from lci_dask.engine.startup import hasten

hasten()

from lci_dask.service.driver import main  # noqa: E402

main()
