"""An experiment's results as one HTML file, which loads nothing and runs no script."""

import html
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from studio.base.problems import writing
from studio.base.values import Json
from studio.base.variables import as_text
from studio.rows.experiments.plot import plot_of
from studio.rows.experiments.reports import assumption, cost_table, fit_for_markup, headline, score_table
from studio.rows.experiments.summary import Summary
from studio.rows.results import Line, Results

_LONGEST_TEXT = 4000
_STYLE = """
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif }
body { margin: 2em auto; padding: 0 2em; max-width: 1400px }
table { border-collapse: collapse; margin: 1em 0 }
th, td { text-align: left; vertical-align: top; padding: .35em .9em; border-bottom: 1px solid #8884 }
#cells { width: 100%; table-layout: fixed } #cells th:first-child { width: 3em }
#cells td { white-space: pre-wrap; overflow-wrap: anywhere }
thead th { position: sticky; top: 0; background: Canvas }
.worse { background: #e5484d22 } .better { background: #30a46c22 } .mixed { background: #f5a62322 }
.fault { color: #e5484d } i { opacity: .7 }
#only:checked ~ #cells tbody tr:not(:has(.worse, .mixed)) { display: none }
svg { width: 420px; margin-right: 2em; fill: currentColor; font-size: 12px } line { stroke: #8886 }
.point { fill: #3e83f8; stroke: #3e83f8; stroke-width: 2 }
"""


def write_page(target: Path, name: str, summary: Summary, cells: Results) -> None:
    with writing(target), target.open("w", encoding="utf-8") as file:
        file.writelines(f"{part}\n" for part in _parts(name, summary, cells))


def _parts(name: str, summary: Summary, cells: Results) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    yield """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    yield f"<title>{_text(name)}</title><style>{_STYLE}</style><h1>{_text(name)}</h1><p>{_text(headline(summary))}</p>"
    yield f"<p>{_text(assumption(summary))}</p>" * bool(summary.assumed)
    yield from (f'<p class="fault">{_text(fault)}</p>' for fault in (*summary.faults(), *summary.never_held()))
    for header, *rows in filter(None, (score_table(summary), cost_table(summary))):
        yield f"<table>{_row(header, 'th')}{''.join(_row(row, 'td') for row in rows)}</table>"
    yield from (_picture(summary, score) for score in summary.scores)
    yield "<h2>Rows</h2>"
    if len(summary.variants) > 1:
        yield '<input type="checkbox" id="only"> <label for="only">Only rows that got worse</label>'
    yield f'<table id="cells"><thead>{_row(["Row", "Input", *summary.variants], "th")}</thead><tbody>'
    places = sorted((cell["row"], cell["repeat"], offset) for offset, cell in cells.located())
    for row, group in itertools.groupby(places, key=lambda place: place[0]):
        lines = [cells.line_at(offset) for *_, offset in group]
        yield f"<tr><td>{row}</td><td>{_fields(lines[0]['input'])}</td>"
        for variant in summary.variants:
            shown = "<hr>".join(_cell(line) for line in lines if line["variant"] == variant)
            yield f'<td class="{summary.change(variant, row)}">{shown}</td>'
        yield "</tr>"
    yield "</tbody></table></html>"


def _text(value: Json) -> str:
    text = as_text(value)
    return html.escape(fit_for_markup(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"))


def _row(texts: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(text)}</{tag}>' for text in texts)}</tr>"


def _fields(fields: dict[str, Json]) -> str:
    return "\n".join(f"<i>{_text(name)}:</i> {_text(value)}" for name, value in fields.items())


def written_fields(cell: Line) -> dict[str, Json]:
    """Its output, without the columns that only passed through."""
    given = {name: as_text(value) for name, value in cell["input"].items()}
    return {name: value for name, value in (cell.get("output") or {}).items() if given.get(name) != as_text(value)}


def _cell(cell: Line) -> str:
    parts = [_fields(written_fields(cell))]
    for score, value in cell["scores"].items():
        parts.append(f"<b>{_text(score)} {value:.2g}</b> <i>{_text(cell['reasons'].get(score, ''))}</i>")
    if "error" in cell:
        parts.append(f'<span class="fault">{_text(cell["error"])}</span>')
    return "\n".join(filter(None, parts))


def _picture(summary: Summary, score: str) -> str:
    plot = plot_of(summary, score)

    def x(share: float) -> str:
        return f"{40 + share * 330:.1f}"

    def y(value: float) -> str:
        return f"{210 - plot.height(value) * 180:.1f}"

    parts = [f'<text x="40" y="14" font-weight="bold">{_text(score)}</text>']
    for share in plot.levels:
        parts.append(f'<line x1="{x(0)}" x2="{x(1)}" y1="{y(share)}" y2="{y(share)}"/>')
        parts.append(f'<text x="32" y="{y(share)}" dy="4" text-anchor="end">{share:g}</text>')
    parts += [f'<text x="{x(share)}" y="228" text-anchor="middle">{label}</text>' for share, label in plot.ticks]
    parts.append(f'<text x="{x(0.5)}" y="246" text-anchor="middle">{plot.unit}</text>')
    for name, across, found in plot.points:
        parts.append(f'<path class="point" d="M{x(across)} {y(found.low)}V{y(found.high)}"/>')
        parts.append(f'<circle class="point" cx="{x(across)}" cy="{y(found.mean)}" r="3"/>')
        parts.append(f'<text x="{x(across)}" y="{y(found.mean)}" dx="8" dy="-4">{_text(name)}</text>')
    return f'<svg viewBox="0 0 420 256" role="img">{"".join(parts)}</svg>'
