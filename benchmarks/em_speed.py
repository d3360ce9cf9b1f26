"""Time an EM iteration beside scikit-learn's KL-NMF, on the same matrix in the same run.

python benchmarks/em_speed.py wiki-train.jsonl.xz
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from linkscent.core.settings import FitSettings
from linkscent.corpus.trainer import Citations
from linkscent.model.em import JointEM, starting_factors
from linkscent.model.factor_model import page_text
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.text.tfidf import TermCounter


def seconds(work: Callable[[], object]) -> np.ndarray:
    """Wall and CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--factors", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    documents = [parse(page) for page in read_source(args.source)]
    counter, citations = TermCounter(), Citations([document.url for document in documents])
    for document in documents:
        counter.add(page_text(document))
        citations.add(document)
    content, links = counter.finish()[1], citations.finish(inlinks=False)[1]
    print(f"{content.shape[0]:,} pages, {content.shape[1]:,} terms, {content.nnz:,} non-zeros, {links.nnz:,} links")
    start, defaults = starting_factors(content, links, args.factors, 0), FitSettings()

    def ours(threads: int, temper: float) -> np.ndarray:
        em = JointEM(content, links, start, alpha=defaults.alpha, temper=temper, threads=threads)
        list(em.steps(1))
        return seconds(lambda: list(em.steps(30))) / 30

    def theirs() -> np.ndarray:
        def fit(iterations: int) -> np.ndarray:
            nmf = NMF(args.factors, init="random", solver="mu", beta_loss="kullback-leibler", tol=0, random_state=0)
            return seconds(lambda: nmf.set_params(max_iter=iterations).fit(content))

        return (fit(6) - fit(1)) / 5  # the difference leaves its set-up out

    warnings.simplefilter("ignore", ConvergenceWarning)
    runs = {"scikit-learn KL-NMF": theirs}
    for label, temper in (("untempered", 1), (f"temper {defaults.temper}", defaults.temper)):
        runs |= {f"{label}, {n} thread(s)": lambda n=n, temper=temper: ours(n, temper) for n in (1, 2)}
    rounds = [{name: run() for name, run in runs.items()} for _ in range(args.rounds)]
    times = {name: [median(each[name][kind] for each in rounds) for kind in (0, 1)] for name in runs}
    peer_wall, peer_cpu = times["scikit-learn KL-NMF"]
    for name, (wall, cpu) in times.items():
        ratios = f"1/{peer_wall / wall:.1f} of its wall time, 1/{peer_cpu / cpu:.1f} of its CPU time"
        speed_up = f"{times[name.replace('2 thread', '1 thread')][0] / wall:.2f} x one thread"
        print(f"{name:26} {wall * 1e3:6.1f} ms wall {cpu * 1e3:6.1f} ms CPU   {ratios}   {speed_up}")


if __name__ == "__main__":
    main()
