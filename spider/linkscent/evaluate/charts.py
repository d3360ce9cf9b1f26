"""The report's pictures, as SVG."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from linkscent.evaluate.harvest import Harvest
from linkscent.evaluate.paths import Path2D

COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#c69000", "#56a0d3", "#8c6d4f", "#7f63c9", "#6b8e23")
FIXED_COLOURS = {"default": "#0060b0", "informed": "#777777"}
MAX_CURVE_POINTS, LABEL_HEIGHT = 200, 15


def curves(by_policy: Mapping[str, Sequence[Harvest]], max_pages: int) -> str:
    """The mean number of on-topic pages after each request."""
    left, right, top, bottom = 52, 730, 14, 350
    requests = min(max_pages, max(len(run.hits) for runs in by_policy.values() for run in runs))
    steps = np.unique(np.linspace(0, requests, MAX_CURVE_POINTS).round().astype(int))
    means = {
        policy: np.mean([np.cumsum([0, *run.hits])[np.minimum(steps, len(run.hits))] for run in runs], axis=0)
        for policy, runs in by_policy.items()
    }
    most = max(1, *(curve[-1] for curve in means.values())) * 1.04
    xs = left + steps / requests * (right - left)
    parts = []
    for tick in _ticks(most):
        y = bottom - tick / most * (bottom - top)
        parts += [f'<path class="grid" d="M{left} {y:.1f}H{right}"/>', _text(left - 8, y + 4, f"{tick:,}", "end")]
    parts += [_text(left + tick / requests * (right - left), bottom + 18, f"{tick:,}") for tick in _ticks(requests)]
    parts += [_text((left + right) / 2, bottom + 38, "Requests")]
    parts += [f'<g transform="rotate(-90)">{_text(-(top + bottom) / 2, 14, "On-topic pages")}</g>']

    others = [policy for policy in means if policy not in FIXED_COLOURS]
    colours = {policy: COLOURS[at % len(COLOURS)] for at, policy in enumerate(others)} | FIXED_COLOURS
    ranked = sorted(means, key=lambda policy: means[policy][-1])
    ends = _spread([bottom - means[policy][-1] / most * (bottom - top) for policy in ranked], top)
    for policy, end in zip(ranked, ends, strict=True):
        ys = bottom - means[policy] / most * (bottom - top)
        line = _pairs(zip(xs, ys, strict=True))
        style = {"default": 'stroke-width="3"', "informed": 'stroke-dasharray="5 4"'}.get(policy, "")
        parts.append(f'<g color="{colours[policy]}"><polyline class="curve" {style} points="{line}"/>')
        label = f"{escape(policy[:22])} {means[policy][-1]:.1f}"
        parts.append(f'<path class="leader" d="M{right} {ys[-1]:.1f}L{right + 14} {end:.1f}"/>')
        parts.append(f'<text class="name" x="{right + 18}" y="{end + 4:.1f}">{label}</text></g>')
    return _svg(930, max(400, int(max(ends)) + 20), "Harvest curves", parts)


def path_picture(path: Path2D) -> str:
    points = [(18 + 274 * x, 232 - 200 * y) for x, y in path.points]
    right, top, bottom = path.ends
    parts = ['<rect class="frame" x="1" y="1" width="308" height="276" rx="6"/>']
    parts += [_text(10, 17, f"↑ {top}", "start"), _text(10, 253, f"↓ {bottom}", "start")]
    parts += [_text(300, 269, f"{right} →", "end"), f'<polyline class="trail" points="{_pairs(points)}"/>']
    for number, ((x, y), title, hit) in enumerate(zip(points, path.titles, path.hits, strict=True), 1):
        strength = 0.35 + 0.65 * number / len(points)
        parts.append(
            f'<circle class="{"hit" if hit else "miss"}" cx="{x:.1f}" cy="{y:.1f}" r="3.4" opacity="{strength:.2f}">'
            f"<title>{number}. {escape(title)}</title></circle>"
        )
    parts.append(f'<circle class="start" cx="{points[0][0]:.1f}" cy="{points[0][1]:.1f}" r="7"/>')
    return _svg(310, 278, f"The {path.policy} crawl in factor space", parts)


def _spread(heights: list[float], top: float) -> list[float]:
    """Labels, listed from the bottom up, moved apart until none overlaps."""
    for at in range(1, len(heights)):
        heights[at] = min(heights[at], heights[at - 1] - LABEL_HEIGHT)
    for at in reversed(range(len(heights))):
        heights[at] = max(heights[at], heights[at + 1] + LABEL_HEIGHT if at + 1 < len(heights) else top)
    return heights


def _ticks(most: float) -> range:
    step = next(step for power in range(9) for unit in (1, 2, 5) if most / (step := unit * 10**power) <= 7)
    return range(0, int(most) + 1, step)


def _pairs(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(width: int, height: int, label: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'
