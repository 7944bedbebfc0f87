FROM python:3.12-slim

COPY pyproject.toml README.md /source/
COPY lci_dask /source/lci_dask
RUN pip install --no-cache-dir '/source[files,s3]' && rm -r /source \
    && useradd --uid 1000 --create-home lci && install -d -o lci /work

# The root file system may be read-only, and these libraries need somewhere to write.
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib
USER 1000
WORKDIR /work
CMD ["lci-dask", "--help"]
