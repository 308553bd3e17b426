"""An experiment's results as tables, and as JUnit XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from studio.base.problems import counted
from studio.base.variables import as_text
from studio.rows.experiments.summary import Summary
from studio.rows.results import Line, Results
from studio.sdk.output import Usage
from studio.user.money import money

_NOT_IN_MARKUP = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_LISTED = 200


def headline(summary: Summary) -> str:
    parts = [counted(summary.rows, "row"), counted(len(summary.variants), "variant")]
    text = " × ".join(parts + ([counted(summary.repeats, "repeat")] if summary.repeats > 1 else []))
    text += "" if summary.is_complete else f", unfinished: {summary.ended:,} of {summary.total:,} cells"
    return (
        "Live: " * summary.live
        + "Dry run, with made-up replies: " * summary.dry_run
        + "Replayed: " * summary.replayed
        + text
    )


def assumption(summary: Summary) -> str:
    """What its barriers took for want of a person, if anything."""
    taken = ", ".join(f"{path.partition('>')[2]} took '{as_text(answer)}'" for path, answer in summary.assumed.items())
    return taken and f"Nobody was asked: {taken}. It was a trial, so nothing outside it was changed."


def score_table(summary: Summary) -> list[list[str]]:
    """With its header; empty without scores."""
    is_compared, is_repeated = len(summary.variants) > 1, summary.repeats > 1
    header = ["Score", "Variant", "Mean (95% interval)", *["Every time"] * is_repeated]
    verdict = f"Verdict, as one of {len(summary.variants) - 1}" if len(summary.variants) > 2 else "Verdict"
    rows = [header + [f"Against {summary.first}", "Rows up / down", verdict] * is_compared]
    for score in summary.scores:
        for name in summary.variants:
            row = [score, name, str(summary.estimate(name, score) or "")]
            row += [f"{summary.always(name, score):.0%}"] * is_repeated
            step = summary.difference(name, score)
            rows.append(row + ([str(step), f"{step.better} / {step.worse}", step.verdict] if step else [""] * 3))
    return [row[: len(rows[0])] for row in rows] if summary.scores else []


def cost_table(summary: Summary) -> list[list[str]]:
    rows = [["Variant", "Failed", "Calls", "Tokens", "Cost alone", "Time a row"]]
    for name, tally in summary.variants.items():
        rows.append([name, f"{tally.failed:,}", *usage_words(tally.usage), f"{tally.mean_seconds:.2f} s"])
    return rows + [["(judges)", "", *usage_words(summary.judging), ""]] * bool(summary.judging.calls)


def usage_words(usage: Usage) -> list[str]:
    tokens = "unknown" if usage.tokens is None else f"{usage.tokens:,}"
    return [f"{usage.calls:,}", tokens, "unknown" if usage.cost is None else money(usage.cost)]


def paid_words(paid: Usage) -> str:
    return f"paid for {counted(paid.calls, 'call')}, {paid}" if paid.calls else "paid for no call"


def place_of(cell: Line, summary: Summary) -> str:
    return f"{cell['variant']}, row {cell['row']}" + (f", repeat {cell['repeat']}" if summary.repeats > 1 else "")


def fit_for_markup(text: str) -> str:
    return _NOT_IN_MARKUP.sub("\N{REPLACEMENT CHARACTER}", text)


def junit(name: str, summary: Summary, cells: Results) -> bytes:
    """A suite for each variant and a case for each score. A case fails only where the command does."""
    misses: dict[tuple[str, str], list[str]] = {}
    for cell in cells.lines():
        for score, said in _shortfalls(cell):
            if len(listed := misses.setdefault((cell["variant"], score), [])) < _MOST_LISTED:
                listed.append(f"{place_of(cell, summary)}: {said}")
    root = ElementTree.Element("testsuites", name=name)
    for variant, tally in summary.variants.items():
        suite = ElementTree.SubElement(root, "testsuite", name=variant, time=f"{tally.seconds:.3f}", errors="0")
        broken = "" if summary.is_complete else "the experiment did not finish"
        cases = {"": ("failed on every row" if tally.failed == tally.cells else broken, f"{tally.failed} failed")}
        cases |= {each: (summary.miss(variant, each), str(summary.estimate(variant, each))) for each in summary.scores}
        for score, (failure, figure) in cases.items():
            case = ElementTree.SubElement(suite, "testcase", classname=f"{name}.{variant}", name=score or "(runs)")
            details = "\n".join([figure, *misses.get((variant, score), ())])
            tag, attributes = ("failure", {"message": failure}) if failure else ("system-out", {})
            ElementTree.SubElement(case, tag, attributes).text = details
        suite.attrib |= {"tests": str(len(cases)), "failures": str(len(suite.findall("*/failure")))}
    root.attrib |= {key: str(sum(int(suite.attrib[key]) for suite in root)) for key in ("tests", "failures")}
    ElementTree.indent(root)
    return fit_for_markup(ElementTree.tostring(root, "unicode")).encode() + b"\n"


def _shortfalls(cell: Line) -> Iterator[tuple[str, str]]:
    if "error" in cell:
        yield "", cell["error"]
    for score, value in cell["scores"].items():
        if value < 1:
            yield score, f"{value:g} {cell['reasons'].get(score, '')}".strip()
