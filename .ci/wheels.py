"""Says on which platforms an installation, with its extras, needs no compiler. It needs uv on the PATH.

An installer prefers a new source archive to an old wheel, so the newest versions must themselves have wheels.
"""

import os
import subprocess
import sys
from pathlib import Path

PYTHONS = "3.11", "3.12", "3.13", "3.14"
PLATFORMS = [
    *((f"{machine}-apple-darwin", macos) for machine in ("aarch64", "x86_64") for macos in ("12", "13", "14", "15")),
    *((f"{machine}-pc-windows-msvc", "") for machine in ("x86_64", "aarch64")),
    *((f"{machine}-manylinux_2_{glibc}", "") for machine in ("x86_64", "aarch64") for glibc in (28, 34)),
]


def resolve(platform, macos, python, *options):
    command = [
        "uv",
        "pip",
        "compile",
        "pyproject.toml",
        "--extra=postgres",
        "--extra=dask",
        "--extra=browser",
        "--no-annotate",
    ]
    command += [
        "--no-header",
        f"--python={sys.executable}",
        f"--python-platform={platform}",
        f"--python-version={python}",
    ]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{macos or 15}.0"}
    done = subprocess.run([*command, *options], cwd=Path(__file__).parents[1], env=environment, capture_output=True)
    return set(done.stdout.decode().split())


for platform, macos in PLATFORMS:
    for python in PYTHONS:
        if wheels := resolve(platform, macos, python, "--only-binary=:all:"):
            built = resolve(platform, macos, python) - wheels
            verdict = f"would compile {', '.join(sorted(built))}" if built else "wheels"
        else:
            verdict = "no solution in wheels"
        print(platform, macos, python, verdict, flush=True)
