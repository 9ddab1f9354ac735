"""The text and pictures that are made from the code and the recorded profiles.

In a Markdown file, what lies between `<!-- generated: NAME -->` and `<!-- end -->` is rewritten.
"""

import functools
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import applications
import msgspec
import stories
from rich.console import Console

import gpuwhy
from gpuwhy import rules, units
from gpuwhy.comparison.result import Comparison
from gpuwhy.diagnosis.inspection import Inspection
from gpuwhy.diagnosis.result import Diagnosis, Result
from gpuwhy.diagnosis.score import Score, score_both_ways
from gpuwhy.profile.format import Profile
from gpuwhy.report import measurements, scorecard, terminal

ROOT = Path(__file__).resolve().parents[2]
CARDS = ("h100", "h200")
SCHEMAS = {
    "profile": Profile,
    "diagnosis": Result,
    "comparison": Comparison,
    "inspection": Inspection,
}
_BLOCK = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


@functools.cache
def explained(name: str) -> Diagnosis:
    return gpuwhy.diagnose(gpuwhy.load_profile(ROOT / f"profiles/{name}.json.gz"))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def verdict() -> str:
    output = io.StringIO()
    terminal.print_verdict(explained("examples/bank_conflicts"), Console(file=output, width=110))
    headline, finding = output.getvalue().split("\n\n")[:2]
    lines = [line.rstrip() for line in f"{headline}\n\n{finding}".splitlines()]
    return "\n".join(["```text", "$ gpuwhy run -- ./bank_conflicts", *lines, "```"])


@functools.cache
def scored(card: str) -> Score:
    return score_both_ways(explained(card))


def scores() -> str:
    h100, h200 = (scorecard.summary_rows(scored(card))[1:] for card in CARDS)
    header = ("", "H100", "H100, no counters", "H200", "H200, no counters")
    return table(header, ((*a, *b[1:]) for a, b in zip(h100, h200, strict=True)))


def pairs() -> str:
    return table(scorecard.PAIR_HEADER, scorecard.pair_rows(scored("h100")))


def programs() -> str:
    judged, blind = applications.judge_all(), applications.judge_all(counters=False)
    rows = [
        (
            row.name,
            row.expected or "healthy",
            row.found or "nothing",
            *(units.times(g) if g else "" for g in (row.predicted, row.measured)),
            other.found or "nothing",
        )
        for row, other in zip(judged, blind, strict=True)
    ]
    header = ("program", "flaw", "found first", "predicted", "measured", "without counters")
    return (
        f"{table(header, rows)}\n\nIn all: {applications.summary(judged)}. "
        f"Without counters: {applications.summary(blind)}."
    )


def ceilings() -> str:
    profiles = [explained(card).profile for card in CARDS]
    h100, h200 = (measurements.of_card(profile.card, profile.ceilings) for profile in profiles)
    return table(("", "H100", "H200"), ((*a, b[1]) for a, b in zip(h100, h200, strict=True)))


def rule_pages() -> str:
    return "\n\n".join(f"## {rule}\n\n{rules.page(rule)}" for rule in rules.ALL_RULES)


def numba_argmin() -> str:
    return stories.program(explained("examples/argmin"))


def race(case: str) -> str:
    return stories.race(explained("h100"), case)


def story(case: str) -> str:
    variants = table(stories.HEADER, stories.rows(explained("h100"), case))
    return "\n\n".join([variants, *stories.findings(explained("h100"), case)])


BLOCKS: dict[str, Callable[[], str]] = {
    block.__name__: block
    for block in (verdict, scores, pairs, programs, ceilings, rule_pages, numba_argmin)
}
BLOCKS |= {f"case:{case}": functools.partial(story, case) for case in stories.TOLD}
BLOCKS |= {f"race:{case}": functools.partial(race, case) for case in ("argmin", "diagonal-solve")}


@functools.cache
def texts() -> dict[Path, str]:
    """Each file, as it should be."""
    made = {
        ROOT / f"docs/schema/{name}.json": (
            json.dumps(
                {
                    "$schema": "https://json-schema.org/draft/2020-12/schema",
                    **msgspec.json.schema(kind),
                },
                indent=1,
            )
            + "\n"
        )
        for name, kind in SCHEMAS.items()
    }
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        made[path] = _BLOCK.sub(lambda m: f"{m[1]}{BLOCKS[m[2]]()}\n{m[3]}", path.read_text())
    return made


def case_pictures() -> None:
    """Those that docs/cases.md shows."""
    from gpuwhy.cli.report import only_cases
    from gpuwhy.report import html

    page = (ROOT / "docs/cases.md").read_text()
    founding = gpuwhy.diagnose(only_cases(explained("h100").profile, list(stories.TOLD)))
    for diagnosis in (founding, explained("examples/argmin")):
        for name, content in html.plot_files(diagnosis):
            if f"reports/cases/{name}" in page:
                (ROOT / "reports/cases" / name).write_bytes(content)


def main() -> None:
    from gpuwhy.plots import figures, roofline
    from gpuwhy.report import rooflines

    for path, text in texts().items():
        path.write_text(text)
    picture = roofline.draw(rooflines.of_case(explained("h100"), "matmul"))
    (ROOT / "reports/roofline.png").write_bytes(figures.image(picture, "png"))
    case_pictures()


if __name__ == "__main__":
    main()
