"""Tell Dask how large our values are. It places tasks and spills memory by these figures."""

from typing import Any

from dask.sizeof import sizeof

from lci_dask.io.scoring import Scored
from lci_dask.responses.chunk import Rows
from lci_dask.responses.matrix import Sums
from lci_dask.responses.patterns import Patterns


def _of_fields(value: Any) -> int:
    return sum(map(sizeof, vars(value).values()))


sizeof.register((Patterns, Rows, Scored, Sums), _of_fields)
