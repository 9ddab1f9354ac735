"""Reads the tables of an SQLite export. Any table or column may be missing."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from gpuwhy.inputs.reader import InputFile, Unusable
from gpuwhy.profile import limits


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = lambda text: text.decode(errors="replace")
        # Only real tables are read, as a view can compute for ever.
        listed = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
        )
        self.tables = {str(name).upper() for (name,) in listed}

    def count(self, table: str) -> int:
        if table.upper() not in self.tables:
            return 0
        return int(self._connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def columns(self, table: str) -> set[str]:
        described = self._connection.execute(f"PRAGMA table_info({table})")
        return {row[1].lower() for row in described} if table.upper() in self.tables else set()

    def rows(
        self, table: str, integers: str, others: str = "", where: str = "1"
    ) -> Iterator[tuple[Any, ...]]:
        """The arguments list columns. A missing integer is 0, and any other value None."""
        present = self.columns(table)
        selected = [
            f'coalesce(CAST("{name}" AS INTEGER), 0)' if name.lower() in present else "0"
            for name in integers.split()
        ]
        selected += [f'"{name}"' if name.lower() in present else "NULL" for name in others.split()]
        query = f"SELECT {', '.join(selected)} FROM {table} WHERE {where}"
        return self._connection.execute(query) if present else iter(())


def _is_cut_short(start: bytes, size: int) -> bool:
    page_bytes, pages = int.from_bytes(start[16:18], "big"), int.from_bytes(start[28:32], "big")
    return size < (page_bytes if page_bytes > 1 else 2**16) * pages


@contextmanager
def opened(file: InputFile) -> Iterator[Database]:
    """Nothing is written to the file, or beside it."""
    with ExitStack() as stack:
        stream, path = stack.enter_context(file.streamed(limits.MAX_TRACE_BYTES)), file.path
        if not file.is_plain:
            copy = stack.enter_context(NamedTemporaryFile())
            copy.writelines(iter(lambda: stream.buffer.read(2**20), b""))
            copy.flush()
            path = Path(copy.name)
        if _is_cut_short(file.start, path.stat().st_size):
            raise Unusable("is an SQLite file that is cut short: export or copy it again")
        try:
            address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            yield Database(stack.enter_context(closing(sqlite3.connect(address, uri=True))))
        except sqlite3.DatabaseError as error:
            raise Unusable(f"is an SQLite file that is damaged: {error}") from None
