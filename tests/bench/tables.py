"""Figures as rows of Markdown tables. A table is known by its heading, and a row by its first cell."""
from typing import NamedTuple

TARGETS = 'Figure | schedwatch | Peer | Result | Needed | Goal'


class Row(NamedTuple):
    heading: str
    cells: list[str]
    met: bool = True
    judged: int = -1    # the cell that says so if it is not

    def __str__(self) -> str:
        cells = list(self.cells)
        cells[self.judged] += '' if self.met else ' (missed)'
        return f'| {" | ".join(cells)} |'


class Target(NamedTuple):
    figure: str
    needed: float
    goal: float
    unit: str
    decimals: int = 0

    def row(self, ours: str, peer: str, result: float) -> Row:
        """The goal lies beyond what is needed, which says whether more or less is better."""
        met = result >= self.needed if self.goal > self.needed else result <= self.needed
        return Row(TARGETS, [self.figure, ours, peer, f'**{result:.{self.decimals}f}**{self.unit}',
                             f'{self.needed:g}', f'{self.goal:g}'], met, judged=3)


def duration(seconds: float) -> str:
    """With two or three digits that count."""
    unit, size = next(((unit, size) for unit, size in [('s', 1), ('ms', 1e-3)] if seconds >= size), ('µs', 1e-6))
    return f'{seconds / size:.{int(seconds / size < 9.95)}f} {unit}'


def top_of(heading: str) -> list[str]:
    return [f'| {heading} |', '|---' * len(heading.split(' | ')) + '|']


def render(rows: list[Row]) -> str:
    return '\n\n'.join('\n'.join([*top_of(heading), *(str(row) for row in rows if row.heading == heading)])
                       for heading in dict.fromkeys(row.heading for row in rows))


def update(page: str, rows: list[Row]) -> str:
    """Each row replaces its namesake in the page. A new row or table goes after the others."""
    lines = page.splitlines()
    for row in rows:
        top = top_of(row.heading)
        if top[0] not in lines:
            lines += ['', *top]
        at = lines.index(top[0]) + len(top)
        while at < len(lines) and lines[at].startswith('|') and not lines[at].startswith(f'| {row.cells[0]} |'):
            at += 1
        replaces = at < len(lines) and lines[at].startswith('|')
        lines[at:at + replaces] = [str(row)]
    return '\n'.join(lines) + '\n'
