"""Writes results into the marked sections of performance.md, and draws its chart from all that the page holds."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from benchmarks.measuring import Result

HEADER = "Work", "Against", "Ours", "Theirs", "Ratio", "Target", "Met"
_RESULT_ROW = re.compile(r"^\| ([^|]+) \| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+) \| ([\d.]+) \| (\S+)", re.MULTILINE)
_SECTION = re.compile(r"^## ([^\n]+)\n(?:(?!^## ).)*?<!-- \w+ -->(.*?)<!-- end -->", re.MULTILINE | re.DOTALL)
_BLOCK = re.compile(r"^### ([^\n]+)\n(.*?)(?=^### |\Z)", re.MULTILINE | re.DOTALL)
_CAPTION = "Our time over theirs, on a log scale: further left is faster. A tick marks the target; orange misses it."
_ROW_HEIGHT, _ORIGIN, _OCTAVE = 20, 690, 60


def cells(result: Result) -> tuple[str, ...]:
    target = f"{result.target:g}"
    if result.absence:
        return result.work, result.against, "", "", result.absence, target, ""
    ratio = result.ours / result.theirs
    is_bytes = result.work.endswith("peak memory")
    amounts = [f"{each / 1e6:,.0f} MB" if is_bytes else _time(each) for each in (result.ours, result.theirs)]
    return result.work, result.against, *amounts, f"{ratio:.2f}", target, verdict(ratio, result.target)


def verdict(ratio: float, target: float) -> str:
    return "yes" if ratio <= target else "**no**"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def update(page: Path, section: str, adapter: str, text: str) -> None:
    """Replace a section's figures for `adapter` (or for none), keep those of other adapters, and redraw the chart."""
    before, rest = page.read_text(encoding="utf-8").split(f"<!-- {section} -->\n")
    old, end, after = rest.partition("<!-- end -->")
    blocks = {**dict(_BLOCK.findall(old)), adapter: text}
    new = "\n\n".join(f"### {name}\n\n{block.strip()}" for name, block in blocks.items()) if adapter else text
    content = f"{before}<!-- {section} -->\n{new}\n{end}{after}"
    page.write_text(content, encoding="utf-8")
    page.with_suffix(".svg").write_text(_chart(content), encoding="utf-8")


def _time(seconds: float) -> str:
    scale, unit = next((each for each in ((1, "s"), (1e3, "ms")) if seconds * each[0] >= 1), (1e6, "µs"))
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _plain(text: str) -> str:
    return escape(text.replace("`", ""))


def _chart(page: str) -> str:
    """A bar for each ratio on a log scale, with a tick at its target."""
    parts, y = [], 2 * _ROW_HEIGHT
    tables = [each for title, text in _SECTION.findall(page) for each in _BLOCK.findall(text) or [(title, text)]]
    for title, table in tables:
        rows = _RESULT_ROW.findall(table)
        if rows:
            y += _ROW_HEIGHT * 3 // 2
            parts.append(f'<text x="10" y="{y}" font-weight="bold">{_plain(title)}</text>')
        for work, against, ratio, target, met in rows:
            y += _ROW_HEIGHT
            end, tick = (_ORIGIN + round(_OCTAVE * math.log2(max(float(each), 1 / 10))) for each in (ratio, target))
            colour = "#2a7ab0" if met == "yes" else "#d9822b"
            parts += [
                f'<text x="20" y="{y}">{_plain(work)} / {_plain(against)}</text>',
                f'<path d="M{_ORIGIN} {y - 4}H{end}" stroke="{colour}" stroke-width="13"/>',
                f'<path d="M{tick} {y - 13}v17" stroke="black" stroke-width="2"/>',
                f'<text x="{max(end, tick, _ORIGIN) + 8}" y="{y}">{ratio}</text>',
            ]
    height = y + _ROW_HEIGHT
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 980 {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="980" height="{height}" fill="white"/>',
        f'<text x="10" y="24" font-size="14">{_CAPTION}</text>',
        f'<path d="M{_ORIGIN} 54V{height - 10}" stroke="gray"/><text x="{_ORIGIN - 14}" y="48">equal</text>',
    ]
    return "\n".join([*head, *parts, "</svg>\n"])
