from lci_dask.cli.main import main

main()
