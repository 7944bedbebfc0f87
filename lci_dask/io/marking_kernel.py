"""The loop that turns each row's codes into answered and correct bits."""

import numpy as np

from lci_dask.io.codes import Meaning
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words

_RIGHT, _UNKNOWN = int(Meaning.RIGHT), int(Meaning.UNKNOWN)


@kernel
def mark(
    codes: np.ndarray,
    starts: Integers,
    lengths: Integers,
    stride: int,
    forms: Integers,  # (rows,)
    counts: Floats,  # (rows,)
    steps: Words,  # (all forms' steps, 3)
    edges: Words,  # (forms, 3): where its steps start, where its items end, and where they stop
    meanings: Bytes,  # (rules, vocabulary)
    at_end: Bytes,  # what each meaning becomes after a row's last answer
    counts_as_answer: Words,  # for each meaning
    found: Bytes,  # scratch, as long as `steps`
    answered: Words,
    correct: Words,
    tally: Floats,  # (items, meanings)
) -> tuple[int, int]:
    """The first row and step whose code has no meaning, or -1. A blank sheet gets no bits."""
    one, low_bits, word_shift = np.uint64(1), np.uint64(63), np.uint64(6)
    gap = np.uint64(stride)
    for row in range(len(forms)):
        # Unsigned indices spare a test for negative ones at every step.
        start, length = np.uint64(starts[row]), np.uint64(lengths[row])
        first, end, stop = edges[forms[row], 0], edges[forms[row], 1], edges[forms[row], 2]
        reached = first
        for step in range(first, stop):
            cell = steps[step, 0]
            code = np.uint64(codes[start + cell * gap]) if cell < length else np.uint64(0)
            meaning = found[step] = meanings[steps[step, 2], code]
            if meaning == _UNKNOWN:
                return row, int(np.int64(step))
            if meaning <= _RIGHT:
                reached = step + one
        if reached == first:
            continue
        # The bits of a word wait in registers while the items stay within it.
        count, word = counts[row], np.uint64(0)
        seen = right = np.uint64(0)
        for step in range(first, end):
            meaning, item = found[step] if step < reached else at_end[found[step]], steps[step, 1]
            tally[item, meaning] += count
            if item >> word_shift != word:
                answered[row, word], correct[row, word], word = seen, right, item >> word_shift
                seen, right = answered[row, word], correct[row, word]
            seen |= counts_as_answer[meaning] << (item & low_bits)
            right |= np.uint64(meaning == _RIGHT) << (item & low_bits)
        answered[row, word], correct[row, word] = seen, right
    return -1, -1
