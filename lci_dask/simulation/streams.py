"""Random streams. Each is found from its address, so no order of work can change it."""

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Streams:
    """The streams of one replicate."""

    seed: int
    case: str = ""
    replicate: int = 0

    def for_parameters(self) -> np.random.Generator:
        return self._open(0)

    def for_block(self, block: int) -> np.random.Generator:
        """The stream of one block of examinees."""
        return self._open(1 + block)

    def _open(self, number: int) -> np.random.Generator:
        case = np.frombuffer(hashlib.sha256(self.case.encode()).digest()[:16], "<u4").tolist()
        address = (*case, self.replicate, number)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=address))
