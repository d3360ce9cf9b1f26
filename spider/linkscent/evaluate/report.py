"""An evaluation as one HTML page with SVG charts, which needs no other file and runs no script."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import groupby
from statistics import mean

import numpy as np

from linkscent.evaluate.crawls import CrawlEvaluation, Trajectory
from linkscent.evaluate.metrics import MEASURES
from linkscent.evaluate.runs import CrawlRun

COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#c69000", "#56a0d3", "#8c6d4f", "#7f63c9", "#6b8e23")
FIXED_COLOURS = {"default": "#0060b0", "informed": "#777777"}
MAX_CURVE_POINTS = 200
LABEL_HEIGHT = 15
REPORT_SIGNATURE = "<title>linkscent evaluation"  # shows that a file is an earlier report, which may be replaced
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 980px; margin: 2em auto;
  padding: 0 1em }
h1 { margin-bottom: 0 } h2 { margin: 1.8em 0 .3em } h3 { margin: 1.2em 0 .3em; font-size: 1em }
p, small, figcaption { color: #566070 } p { margin: .3em 0 .8em } small { display: block; font-size: 11px }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25em .6em; text-align: right; border-bottom: 1px solid #e1e5eb } th:first-child { text-align: left }
tbody th { font-weight: 400 } tr.default { background: #eaf3fb } tr.default th { font-weight: 600 }
.paths { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 12px } figure { margin: 0 }
svg { width: 100%; font-size: 12px } text { fill: #566070 } text.name { fill: currentColor; font-size: 13px }
.grid { stroke: #e1e5eb } .frame { fill: #fafbfc; stroke: #d5dae2 } .trail { fill: none; stroke: #8792a3; opacity: .3 }
.curve, .leader { fill: none; stroke: currentColor; stroke-linejoin: round } .leader { opacity: .4 }
.curve:not([stroke-width]) { stroke-width: 1.7 } .hit { fill: #0060b0 } .miss { fill: #fff; stroke: #d55e00 }
.start { fill: none; stroke: #1c2330; stroke-width: 2 }
"""


def html_report(result: CrawlEvaluation) -> str:
    """Return the result of `evaluate_crawls` as the text of an HTML page that needs no other file.

    The page has each policy's harvest curve, tables of the measures, and pictures of the crawls in factor space.
    """
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{REPORT_SIGNATURE}: {escape(result.web)}</title><style>{_STYLE}</style>
<h1>Crawl policies compared</h1><p>{escape(describe_evaluation(result))} Random seed {result.random_seed}.</p>
{_harvest_curves(result.by_policy(), result.max_pages)}
<h2>Measures</h2>
<p>Means, with 95% intervals where there are several runs. Recall is the share of the web's on-topic pages that was
fetched. The first hit counts requests. Export precision and recall compare the list that <code>export</code> gives
with the on-topic pages fetched.</p>
{_measures_table(result)}
<h2>On-topic pages by topic</h2>
{_topics_table(result)}
<h2>Through factor space</h2>
<p>Each topic's first run. A dot is a page, filled if it is on topic and darker if it came later; the ring is the
start. Right is toward the topic. Point at a dot for its title.</p>
{_trajectory_figures(result)}
</html>
"""


def describe_evaluation(result: CrawlEvaluation) -> str:
    runs = next(iter(result.by_policy().values()))
    web = f"{'The synthetic web' if result.synthetic else 'The snapshot'} {result.web}"
    sizes = f"Topics: {len({run.phrase for run in runs})}. Runs of each policy: {len(runs)}."
    encoder = f"{'with' if result.with_encoder else 'without'} the sentence encoder"
    return f"{web}, {encoder}. {sizes} Requests a run: {result.max_pages:,}."


def _measures_table(result: CrawlEvaluation) -> str:
    rows = []
    for policy, estimates in result.summary().items():
        texts = (estimates[name].formatted(measure.format_spec) for name, measure in MEASURES.items())
        cells = (f"{value}<small>{interval}</small>" for value, interval in texts)
        rows.append(_row(policy, cells, highlighted=policy == "default"))
    return _table(["Policy", *(measure.title for measure in MEASURES.values())], rows)


def _topics_table(result: CrawlEvaluation) -> str:
    policies, rows = result.by_policy(), []
    for phrase, wanted in {run.phrase: run.wanted for run in result.runs}.items():
        means = (mean(run.found for run in runs if run.phrase == phrase) for runs in policies.values())
        rows.append(_row(phrase, [f"{wanted:,}", *(f"{found:.1f}" for found in means)]))
    return _table(["Topic", "In the web", *policies], rows)


def _trajectory_figures(result: CrawlEvaluation) -> str:
    sections = []
    for phrase, trajectories in groupby(result.trajectories, lambda trajectory: trajectory.phrase):
        figures = "".join(
            f"<figure>{_trajectory_svg(trajectory)}<figcaption>{escape(trajectory.policy)}:"
            f" {sum(trajectory.hits)} of the first {len(trajectory.hits)} pages on topic</figcaption></figure>"
            for trajectory in trajectories
        )
        sections.append(f'<h3>{escape(phrase)}</h3><div class="paths">{figures}</div>')
    return "\n".join(sections)


def _row(name: str, cells: Iterable[str], highlighted: bool = False) -> str:
    start = '<tr class="default">' if highlighted else "<tr>"
    return f"{start}<th>{escape(name)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _table(titles: list[str], rows: list[str]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table></div>'


def _harvest_curves(by_policy: Mapping[str, Sequence[CrawlRun]], max_pages: int) -> str:
    """An SVG chart of the mean number of on-topic pages after each request."""
    left, right, top, bottom = 52, 730, 14, 350
    requests = min(max_pages, max(len(run.hits) for runs in by_policy.values() for run in runs))
    steps = np.unique(np.linspace(0, requests, MAX_CURVE_POINTS).round().astype(int))
    means = {
        policy: np.mean([np.cumsum([0, *run.hits])[np.minimum(steps, len(run.hits))] for run in runs], axis=0)
        for policy, runs in by_policy.items()
    }
    maximum = max(1, *(curve[-1] for curve in means.values())) * 1.04
    xs = left + steps / requests * (right - left)
    parts = []
    for tick in _ticks(maximum):
        y = bottom - tick / maximum * (bottom - top)
        parts += [f'<path class="grid" d="M{left} {y:.1f}H{right}"/>', _text(left - 8, y + 4, f"{tick:,}", "end")]
    parts += [_text(left + tick / requests * (right - left), bottom + 18, f"{tick:,}") for tick in _ticks(requests)]
    parts += [_text((left + right) / 2, bottom + 38, "Requests")]
    parts += [f'<g transform="rotate(-90)">{_text(-(top + bottom) / 2, 14, "On-topic pages")}</g>']

    others = [policy for policy in means if policy not in FIXED_COLOURS]
    colours = {policy: COLOURS[index % len(COLOURS)] for index, policy in enumerate(others)} | FIXED_COLOURS
    ranked = sorted(means, key=lambda policy: means[policy][-1])
    ends = _spread_labels([bottom - means[policy][-1] / maximum * (bottom - top) for policy in ranked], top)
    for policy, end in zip(ranked, ends, strict=True):
        ys = bottom - means[policy] / maximum * (bottom - top)
        line = _svg_points(zip(xs, ys, strict=True))
        style = {"default": 'stroke-width="3"', "informed": 'stroke-dasharray="5 4"'}.get(policy, "")
        parts.append(f'<g color="{colours[policy]}"><polyline class="curve" {style} points="{line}"/>')
        label = f"{escape(policy[:22])} {means[policy][-1]:.1f}"
        parts.append(f'<path class="leader" d="M{right} {ys[-1]:.1f}L{right + 14} {end:.1f}"/>')
        parts.append(f'<text class="name" x="{right + 18}" y="{end + 4:.1f}">{label}</text></g>')
    return _svg(930, max(400, int(max(ends)) + 20), "Harvest curves", parts)


def _trajectory_svg(trajectory: Trajectory) -> str:
    points = [(18 + 274 * x, 232 - 200 * y) for x, y in trajectory.points]
    right, top, bottom = trajectory.axis_labels
    parts = ['<rect class="frame" x="1" y="1" width="308" height="276" rx="6"/>']
    parts += [_text(10, 17, f"↑ {top}", "start"), _text(10, 253, f"↓ {bottom}", "start")]
    parts += [_text(300, 269, f"{right} →", "end"), f'<polyline class="trail" points="{_svg_points(points)}"/>']
    for number, ((x, y), title, hit) in enumerate(zip(points, trajectory.titles, trajectory.hits, strict=True), 1):
        opacity = 0.35 + 0.65 * number / len(points)
        parts.append(
            f'<circle class="{"hit" if hit else "miss"}" cx="{x:.1f}" cy="{y:.1f}" r="3.4" opacity="{opacity:.2f}">'
            f"<title>{number}. {escape(title)}</title></circle>"
        )
    parts.append(f'<circle class="start" cx="{points[0][0]:.1f}" cy="{points[0][1]:.1f}" r="7"/>')
    return _svg(310, 278, f"The {trajectory.policy} crawl in factor space", parts)


def _spread_labels(heights: list[float], top: float) -> list[float]:
    """Move labels apart until none overlaps. They are listed from the bottom up."""
    for index in range(1, len(heights)):
        heights[index] = min(heights[index], heights[index - 1] - LABEL_HEIGHT)
    for index in reversed(range(len(heights))):
        heights[index] = max(heights[index], heights[index + 1] + LABEL_HEIGHT if index + 1 < len(heights) else top)
    return heights


def _ticks(maximum: float) -> range:
    round_steps = (unit * 10**power for power in range(9) for unit in (1, 2, 5))
    step = next(step for step in round_steps if maximum / step <= 7)
    return range(0, int(maximum) + 1, step)


def _svg_points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(width: int, height: int, label: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'
