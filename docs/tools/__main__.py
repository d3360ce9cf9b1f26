"""Rewrites the generated parts of the manual: the references, and the output under the commands that it shows."""

import argparse
import sys
from difflib import unified_diff

import references
import transcripts

PARTS = {"references": references.render, "transcripts": transcripts.render}

parser = argparse.ArgumentParser("python docs/tools", description=__doc__)
parser.add_argument("part", nargs="?", choices=PARTS, help="only this part")
parser.add_argument("--check", action="store_true", help="change nothing, print the differences, and fail if any")
arguments = parser.parse_args()

stale = False
for part in [arguments.part] if arguments.part else PARTS:
    for path, new in PARTS[part]().items():
        old = path.read_text("utf-8") if path.exists() else ""
        if new == old:
            continue
        if arguments.check:
            stale = True
            sys.stdout.writelines(unified_diff(old.splitlines(True), new.splitlines(True), str(path), "generated"))
        else:
            path.write_text(new, "utf-8", newline="\n")
            print(f"Rewrote {path}")
if stale:
    sys.exit("The manual is out of date. Run `python docs/tools`, and check that the prose still fits the changes.")
