"""Files that each hold a range of numbered things, such as replicates or rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lci_dask.io.storage import Place


@dataclass(frozen=True)
class Series:
    """The files `STEM-START-STOP.parquet` of a run directory; STOP is the first one left out."""

    run: Place
    stem: str  # such as "replicates/case001"

    def file(self, span: range) -> Place:
        return self.run / f"{self.stem}-{span.start:011d}-{span.stop:011d}.parquet"

    def spans(self) -> list[range]:
        """Those that have a file, in order. They may overlap, or be damaged."""
        names = (file.name for file in self.run.matching(f"{self.stem}-*.parquet"))
        ends = (re.search(r"-(\d{11})-(\d{11})\.parquet$", name) for name in names)
        return [range(int(found[1]), int(found[2])) for found in ends if found]


def remaining(done: Iterable[range], total: int, size: int) -> Iterator[range]:
    """What the ordered, disjoint spans in `done` leave of `total`, in runs of at most `size`."""
    start = 0
    for span in (*done, range(total, total)):
        stop = min(span.start, total)
        yield from (range(at, min(at + size, stop)) for at in range(start, stop, size))
        start = max(start, span.stop)
