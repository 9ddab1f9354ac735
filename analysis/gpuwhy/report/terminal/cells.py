"""Text and tables that never treat their content as markup."""

from collections.abc import Sequence

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gpuwhy.report import words

Cell = str | Text
#: Longer text is cut short, as it would be slow to wrap and no use to read.
MAX_LENGTH = 2000


def text(content: str, style: str = "") -> Text:
    """Styled text. Its content is never read as Rich's markup, whatever a user's names hold."""
    return Text(words.printable(words.shortened(content, MAX_LENGTH)), style=style)


def table(
    rows: Sequence[Sequence[Cell]],
    right: Sequence[int] = (),
    header: Sequence[str] = (),
    indent: int = 2,
) -> Padding:
    """A table in which only the last column wraps. `right` lists the right-aligned columns."""
    grid = Table.grid(padding=(0, 2))
    columns = len(header or rows[0])
    for column in range(columns):
        grid.add_column(
            justify="right" if column in right else "left",
            no_wrap=column < columns - 1,
            overflow="fold",
        )
    if header:
        grid.add_row(*(text(title, "dim") for title in header))
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return Padding(grid, (0, 0, 0, indent), expand=False)
