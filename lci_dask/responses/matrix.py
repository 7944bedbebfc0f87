"""What a statistic may ask of the responses, and the matrix that answers from memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self, TypeVar

from lci_dask.responses.chunk import Chunk


@dataclass(frozen=True)
class Sums:
    """A summary of some examinees. Two merge by adding field to field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


Summary = TypeVar("Summary", bound=Sums)
Part = TypeVar("Part")


class ResponseMatrix(Protocol):
    @property
    def n_items(self) -> int: ...

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        """Summarise each chunk, and merge the summaries in a fixed order."""

    def map_rows(self, function: Callable[[Chunk], Part]) -> list[Part]:
        """Each chunk's per-examinee output, in input order."""

    def exchange(
        self,
        split: Callable[[Chunk, int], Sequence[Part]],
        summarise: Callable[[list[Part]], Summary],
    ) -> Summary:
        """Split each chunk n ways, summarise all the k-th parts together, and merge."""

    def transform(self, function: Callable[[Chunk], Chunk], n_items: int) -> "ResponseMatrix":
        """The matrix of changed chunks, which have `n_items` items."""

    def beside(self, chunk: Chunk) -> "ResponseMatrix":
        """The matrix of a chunk that this process holds, shared out among its threads."""


def exchange_within(
    split: Callable[[Chunk, int], Sequence[Part]],
    summarise: Callable[[list[Part]], Summary],
    chunk: Chunk,
) -> Summary:
    """The exchange of a matrix that has only this chunk."""
    return summarise(list(split(chunk, 1)))


@dataclass(frozen=True)
class MemoryMatrix:
    """One chunk, handled by the calling thread."""

    chunk: Chunk

    @property
    def n_items(self) -> int:
        return self.chunk.n_items

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        return summarise(self.chunk)

    def map_rows(self, function: Callable[[Chunk], Part]) -> list[Part]:
        return [function(self.chunk)]

    def exchange(
        self,
        split: Callable[[Chunk, int], Sequence[Part]],
        summarise: Callable[[list[Part]], Summary],
    ) -> Summary:
        return exchange_within(split, summarise, self.chunk)

    def transform(self, function: Callable[[Chunk], Chunk], n_items: int) -> "MemoryMatrix":
        return MemoryMatrix(function(self.chunk))

    def beside(self, chunk: Chunk) -> "MemoryMatrix":
        return MemoryMatrix(chunk)
