"""An evaluation as one HTML page, which needs no other file and runs no script."""

from collections.abc import Iterable
from html import escape
from itertools import groupby
from statistics import mean

from linkscent.evaluate.charts import curves, path_picture
from linkscent.evaluate.crawls import CrawlEvaluation
from linkscent.evaluate.measures import MEASURES

MARK = "<title>linkscent evaluation"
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


def description(result: CrawlEvaluation) -> str:
    runs = next(iter(result.by_policy().values()))
    web = f"{'The synthetic web' if result.synthetic else 'The snapshot'} {result.web}"
    sizes = f"Topics: {len({run.phrase for run in runs})}. Runs of each policy: {len(runs)}."
    encoder = f"{'with' if result.with_encoder else 'without'} the sentence encoder"
    return f"{web}, {encoder}. {sizes} Requests a run: {result.max_pages:,}."


def html_report(result: CrawlEvaluation) -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{MARK}: {escape(result.web)}</title><style>{_STYLE}</style>
<h1>Crawl policies compared</h1><p>{escape(description(result))} Random seed {result.random_seed}.</p>
{curves(result.by_policy(), result.max_pages)}
<h2>Measures</h2>
<p>Means, with 95% intervals where there are several runs. Recall is the share of the web's on-topic pages that was
fetched. The first hit counts requests. Export precision and recall compare the list that <code>export</code> gives
with the on-topic pages fetched.</p>
{_measures(result)}
<h2>On-topic pages by topic</h2>
{_topics(result)}
<h2>Through factor space</h2>
<p>Each topic's first run. A dot is a page, filled if it is on topic and darker if it came later; the ring is the
start. Right is toward the topic. Point at a dot for its title.</p>
{_paths(result)}
</html>
"""


def _measures(result: CrawlEvaluation) -> str:
    rows = []
    for policy, estimates in result.summary().items():
        cells = (estimates[name].shown(measure.style) for name, measure in MEASURES.items())
        rows.append(
            _row(policy, (f"{value}<small>{interval}</small>" for value, interval in cells), policy == "default")
        )
    return _table(["Policy", *(measure.title for measure in MEASURES.values())], rows)


def _topics(result: CrawlEvaluation) -> str:
    policies, rows = result.by_policy(), []
    for phrase, wanted in {run.phrase: run.wanted for run in result.runs}.items():
        means = (mean(run.found for run in runs if run.phrase == phrase) for runs in policies.values())
        rows.append(_row(phrase, [f"{wanted:,}", *(f"{found:.1f}" for found in means)]))
    return _table(["Topic", "In the web", *policies], rows)


def _paths(result: CrawlEvaluation) -> str:
    sections = []
    for phrase, paths in groupby(result.paths, lambda path: path.phrase):
        figures = "".join(
            f"<figure>{path_picture(path)}<figcaption>{escape(path.policy)}: {sum(path.hits)} of the first"
            f" {len(path.hits)} pages on topic</figcaption></figure>"
            for path in paths
        )
        sections.append(f'<h3>{escape(phrase)}</h3><div class="paths">{figures}</div>')
    return "\n".join(sections)


def _row(name: str, cells: Iterable[str], marked: bool = False) -> str:
    start = '<tr class="default">' if marked else "<tr>"
    return f"{start}<th>{escape(name)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _table(titles: list[str], rows: list[str]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table></div>'
