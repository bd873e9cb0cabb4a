"""Turns the rows that tools/bench gathered into docs/figures.md, docs/ratios.svg and the README's table.

The arguments come in threes: a heading, the arguments of the benchmark's command, and its file of rows.
"""

import html
import math
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

# A label, and a pattern for "heading: section: work". Of the matching rows that have a target, the worst is shown.
HEADLINES: list[tuple[str, str]] = [
    ("Allocate and free, up to 4 KiB", r"shared library: Allocation: random sizes, 64 B"),
    ("Allocate and free, 4 KiB to 1 MiB", r"shared library: Allocation: random sizes, 4 KiB to 1 MiB"),
    ("Allocate and free, 1 to 256 MiB", r"shared library: Allocation: random sizes, 1 to 256 MiB"),
    ("A few buffers of repeating sizes", r"shared library: Allocation: .*repeating"),
    ("Two threads allocating", r"shared library: Threads: two side by side"),
    ("Stream-ordered free, simulated CUDA", r"simulated cuda: 64 streams, and"),
    ("Pinning 1 GiB cold, host backend", r"Cold pinning"),
    ("Registry lookup, up to a million regions", r"Registry: 1[kM] regions: .*lookup"),
    ("Group read-modify-write, one node", r"one node, read-modify-write"),
    ("Group, eight ranks on two cores", r"eight ranks on two cores"),
    ("Small sums between two nodes", r"scattered sums and a sync"),
]


@dataclass(frozen=True)
class Row:
    heading: str
    section: str
    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    target: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target > 0 and self.ratio < self.target


def read_rows(heading: str, path: Path) -> list[Row]:
    if not path.exists():
        sys.exit(f"there are no results yet for '{heading}'; run tools/bench with no arguments")
    fields = (line.split("\t") for line in path.read_text().splitlines())
    return [Row(heading, f[0], f[1], f[2], float(f[3]), f[4], float(f[5]), float(f[6])) for f in fields]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def figure(value: float, unit: str) -> str:
    return f"{value:.2f}×" if unit == "x" else f"{number(value)} {unit}".strip()


def table(header: list[str], lines: list[list[str]]) -> str:
    used = [i for i in range(len(header)) if any(line[i] for line in lines)]
    everything = [header, ["---"] * len(header), *lines]
    return "".join("| " + " | ".join(line[i] for i in used) + " |\n" for line in everything)


def section_table(rows: list[Row]) -> str:
    lines = []
    for work, group in groupby(rows, lambda row: row.work):
        first, *others = group
        against = [f"{first.peer}, {figure(first.theirs, first.unit)}", f"{number(first.ratio)}×"] if first.peer else ["", ""]
        target = f"{first.target:.3g}×" + (" **missed**" if first.missed else "") if first.target else ""
        rest = "; ".join(f"{row.peer} {number(row.ratio)}×" + (" **missed**" if row.missed else "") for row in others)
        lines.append([work, figure(first.ours, first.unit), *against, target, rest])
    return table(["Work", "pinmem", "Against", "Ratio", "Target", "Others"], lines)


def machine() -> str:
    model = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiler = subprocess.check_output([os.environ.get("CC", "gcc"), "--version"], text=True).splitlines()[0]
    processor = f"{model[3]} (family {model[1]}, model {model[2]})" if model else os.uname().machine
    return f"{os.cpu_count()} cores of an {processor}, with {compiler}"


def headlines(rows: list[Row]) -> list[tuple[str, Row]]:
    chosen = []
    for label, pattern in HEADLINES:
        matching = [row for row in rows if row.target and re.search(pattern, f"{row.heading}: {row.section}: {row.work}")]
        if not matching:
            sys.exit(f"no row matches the headline '{label}'")
        chosen.append((label, min(matching, key=lambda row: row.ratio)))
    return chosen


def chart(chosen: list[tuple[str, Row]]) -> str:
    top = 2 ** math.ceil(math.log2(max(row.ratio for _, row in chosen)))
    left, span, pitch = 290, 360, 26
    bottom = 40 + pitch * len(chosen)

    def x(ratio: float) -> float:
        return left + span * math.log2(ratio) / math.log2(top)

    marks = [f'<rect width="100%" height="100%" fill="#fff"/><text x="{left}" y="20">Times as fast as the best peer</text>']
    for tick in (2**power for power in range(int(math.log2(top)) + 1)):
        marks.append(f'<path d="M{x(tick):.0f} 32V{bottom}" stroke="#ddd"/>')
        marks.append(f'<text x="{x(tick):.0f}" y="{bottom + 16}" text-anchor="middle" fill="#666">{tick}×</text>')
    for index, (label, row) in enumerate(chosen):
        y, end = 40 + pitch * index, x(row.ratio)
        marks.append(f'<text x="{left - 10}" y="{y + 13}" text-anchor="end">{html.escape(label)}</text>')
        marks.append(f'<rect x="{min(left, end):.0f}" y="{y}" width="{abs(end - left):.0f}" height="17" fill="#3572b0"/>')
        marks.append(f'<text x="{max(left, end) + 6:.0f}" y="{y + 13}">{number(row.ratio)}× {html.escape(row.peer)}</text>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{bottom + 26}" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *marks, "</svg>\n"])


def main(arguments: list[str]) -> None:
    page = [
        "# Figures\n",
        f"`tools/bench` wrote this page on {machine()}. No figure comes from a GPU.\n"
        "A ratio is the other's figure over pinmem's, so more is better. [Performance](performance.md) gives the methods.\n",
    ]
    everything: list[Row] = []
    for heading, command, path in zip(arguments[0::3], arguments[1::3], arguments[2::3]):
        rows = read_rows(heading, Path(path))
        everything += rows
        page += [f"## {heading}\n", f"`./bazelw run -c opt {shlex.join(command.split())}`\n"]
        for section in dict.fromkeys(row.section for row in rows):
            page += [f"### {section}\n", section_table([row for row in rows if row.section == section])]

    chosen = headlines(everything)
    lines = [[label, figure(r.ours, r.unit), f"{r.peer}, {figure(r.theirs, r.unit)}", f"{number(r.ratio)}×"] for label, r in chosen]
    summary = table(["Work", "pinmem", "Fastest peer", "Ratio"], lines)
    readme = Path("README.md")
    readme.write_text(re.sub(r"(?s)(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", lambda _: f"\n{summary}\n", readme.read_text()))
    Path("docs/figures.md").write_text("\n".join(page))
    Path("docs/ratios.svg").write_text(chart(chosen))

    missed = sorted((row for row in everything if row.missed), key=lambda row: row.ratio / row.target)
    print(f"\n{len(missed)} of {sum(row.target > 0 for row in everything)} targets were missed, the worst first:")
    for row in missed:
        print(f"  {row.ratio:6.2f}x of {row.target:.3g}x  {row.heading}: {row.section}: {row.work}")


if __name__ == "__main__":
    main(sys.argv[1:])
