"""Settings of the whole process that make a command start sooner. A library call must not make them."""

import atexit
import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

# Importing scipy touches every part of numpy, and these take half of its time.
_UNUSED_BY_SCIPY = ("ctypeslib", "f2py", "ma", "polynomial", "testing")


def tune_process() -> None:
    # Our matrices are small, and idle BLAS threads spin. Fitting has threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # to find them, it reads every installed package's metadata
    gc.set_threshold(250_000)  # imports and pages make many objects and few cycles
    atexit.register(gc.freeze)  # nothing need be collected on the way out


def import_numpy() -> None:
    """Import numpy, leaving the parts that scipy only touches to be loaded when they are used."""
    import numpy

    for part in _UNUSED_BY_SCIPY:
        if (name := f"numpy.{part}") not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, part, module)
