"""CPU and wall seconds of the common commands, in this checkout and in another, such as the last release.

python benchmarks/command_speed.py PATH/TO/RELEASE FOLDER [--only index topics search reindex link]

FOLDER has wiki-web.jsonl.xz, and sites.tar.xz with a vault of notes. Each figure is for the whole command, start-up
and child processes included, and is the median of several rounds. `topics` and `search` need an index of wiki-web, so
they cost little more together with `index` than alone.
"""

import argparse
import json
import lzma
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

ROWS = {
    "index": "`index` of wiki-web",
    "topics": "The first `topics` after it",
    "search": "`search` on that database",
    "reindex": "`index` after one note changed",
    "link": "`link` on one note",
}
QUERY = "birds of prey"
NOTE = Path("vault/en/Linking notes and files/Aliases.md")

Seconds = tuple[float, float]  # CPU and wall


@dataclass(frozen=True)
class Version:
    checkout: Path
    folder: Path  # has its own databases and copy of the vault

    def run(self, *arguments: object) -> Seconds:
        command = [sys.executable, "-m", "linkscent", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(self.checkout / "spider"), "PYTHONDONTWRITEBYTECODE": ""}
        cpu, wall = children_cpu(), time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"`{arguments[0]}` failed in {self.checkout}:\n{done.stderr}")
        return children_cpu() - cpu, time.perf_counter() - wall

    def warm_up(self) -> None:
        """Fill the caches of bytecode and compiled kernels, on a few notes."""
        for command in (("index", NOTE.parent), ("topics",), ("search", "link"), ("link", NOTE)):
            self.run(*command, "--db", "warm.db")

    def index_anew(self, source: Path, db: str) -> Seconds:
        (self.folder / db).unlink(missing_ok=True)
        return self.run("index", source, "--db", db)

    def first_topics(self) -> Seconds:
        shutil.copy(self.folder / "web.db", self.folder / "topics.db")
        return self.run("topics", "--db", "topics.db")

    def index_after_a_change(self) -> Seconds:
        with (self.folder / NOTE).open("a") as note:
            note.write("\nAn alias also helps when a note is renamed.\n")
        return self.run("index", NOTE.parents[1], "--db", "vault.db")


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(name: str, versions: list[Version], measure: Callable[[Version], Seconds], rounds: int) -> None:
    """The versions take turns, so that a busy spell of the machine slows both."""
    taken = [[measure(version) for version in versions] for _ in range(rounds)]
    other, this = ([median(each[at][kind] for each in taken) for kind in (0, 1)] for at in (0, 1))
    cells = " | ".join(f"{cpu:.2f} ({wall:.2f})" for cpu, wall in (other, this))
    ratios = [ours[0] / theirs[0] for theirs, ours in taken]
    print(f"| {name} | {cells} | {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |", flush=True)


def measure_web(versions: list[Version], source: Path, rows: set[str], rounds: int) -> None:
    def search(version: Version) -> Seconds:
        return version.run("search", QUERY, "--db", "web.db")

    with lzma.open(source, "rt", encoding="utf-8") as lines:  # some kernels are compiled only for a corpus this large
        openings = [json.dumps(row | {"html": row["html"][:3000]}) for row in map(json.loads, islice(lines, 600))]
    for version in versions:
        (version.folder / "warm.jsonl").write_text("\n".join(openings))
        version.run("index", "warm.jsonl", "--db", "warm-web.db")
    compare(ROWS["index"], versions, lambda version: version.index_anew(source, "web.db"), rounds)
    if "topics" in rows:
        compare(ROWS["topics"], versions, Version.first_topics, rounds)
    if "search" in rows:
        compare("The first `search` after `index`", versions, search, 1)
        compare(ROWS["search"], versions, search, rounds)


def measure_vault(versions: list[Version], rows: set[str], rounds: int) -> None:
    compare("`index` of the vault", versions, lambda version: version.index_anew(NOTE.parents[1], "vault.db"), rounds)
    if "reindex" in rows:
        compare(ROWS["reindex"], versions, Version.index_after_a_change, rounds)
    if "link" in rows:
        compare(ROWS["link"], versions, lambda version: version.run("link", NOTE, "--db", "vault.db"), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not (args.other / "spider" / "linkscent").is_dir():  # or the installed version would run in its place
        parser.error(f"{args.other} is not a checkout of linkscent")
    rows = set(args.only)
    with tempfile.TemporaryDirectory() as scratch:
        other = Version(args.other.resolve(), Path(scratch, "other"))
        this = Version(Path(__file__).resolve().parents[1], Path(scratch, "this"))
        with tarfile.open(args.data / "sites.tar.xz") as sites:
            sites.extractall(other.folder, (it for it in sites if it.name.startswith("vault/")), filter="data")
        shutil.copytree(other.folder, this.folder)
        other.warm_up()
        this.warm_up()
        print("| Command | Other: CPU s (wall s) | This: CPU s (wall s) | CPU ratio (range) |\n|---|---|---|---|")
        if rows & {"index", "topics", "search"}:
            measure_web([other, this], args.data.resolve() / "wiki-web.jsonl.xz", rows, args.rounds)
        if rows & {"reindex", "link"}:
            measure_vault([other, this], rows, args.rounds)


if __name__ == "__main__":
    main()
