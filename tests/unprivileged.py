"""Makes file permissions bind a test, even as root."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

_OVERRIDES = 0b1110  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH and CAP_FOWNER


def drop_privileges():
    """For this thread, and those that it starts."""
    if os.geteuid() == 0:
        libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        sets[0] &= ~_OVERRIDES
        sets[1] &= ~_OVERRIDES
        assert libc.capset(header, sets) == 0


def unprivileged(work, *arguments, **options):
    """Call it in a thread that can't write to what is read-only."""
    if sys.platform == "win32" or (os.geteuid() == 0 and sys.platform != "linux"):
        pytest.skip("file modes don't bind this user")
    with ThreadPoolExecutor(1, initializer=drop_privileges) as pool:
        return pool.submit(work, *arguments, **options).result()
