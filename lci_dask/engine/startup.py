"""What shortens the start and the end of a process that is ours alone."""

import atexit
import gc
import os
import threading

_LOADING_SECONDS = 3.0


def hasten() -> None:
    """Call before the numerical libraries are imported."""
    # Dask supplies the threads; a pool of BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Searching them for it, as they load and again at
    # exit, is a third of a small job's time.
    gc.disable()
    timer = threading.Timer(_LOADING_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)
