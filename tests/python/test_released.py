"""What a release offered its users is still there, unchanged.

tests/released/ has one file for each release, which lists its commands, flags, rule ids, Python
names, header declarations and JSON fields. Those files are never edited: if this test fails,
restore what it names. Additions need no change here. A release adds a file to make them permanent:

    .venv/bin/python tests/python/interface.py > tests/released/VERSION.txt
"""

import interface
import pytest
from support import ROOT

RELEASES = sorted((ROOT / "tests/released").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_is_removed_or_changed(release):
    current = set(interface.current())
    lost = [line for line in release.read_text().splitlines() if line not in current]
    assert not lost, "\n".join([f"{release.stem} promised:", *lost])


def test_the_first_release_is_listed_with_every_kind_of_promise():
    kinds = {line.split()[0] for line in RELEASES[0].read_text().splitlines()}
    assert kinds == {"command", "argument", "flag", "rule", "python", "header", "json"}
