"""Exports that were cut off, wrapped or rearranged, or that hold a failed launch."""

import csv
import gzip
import io
import re
import textwrap

import ncu_exports as synthetic
import pytest
from ncu_exports import Launch, Style
from support import EXPORTS, cli, needs_exports
from synthetic_runs import compared

import gpuwhy
from gpuwhy import inputs
from gpuwhy.report.sections import kernel_summary

LAUNCHES = [Launch(f"{name}(float *, int)", 123_450) for name in ("first", "second", "third")]
NAME = "void ns::scale<float, (bool)0>(const float *, unsigned long long, ns::Pair<int> const &)"
STYLES = [Style(), Style("C", quoting=csv.QUOTE_MINIMAL)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return inputs.read(path)

    return read


def headline(profile):
    return kernel_summary.headline(gpuwhy.diagnose(profile))


def cuts(read, content):
    """Each start of the content that is not refused, and its profile."""
    for length in range(len(content)):
        try:
            yield content[:length], read(content[:length])
        except gpuwhy.GpuwhyError:
            continue


@pytest.mark.parametrize("style", STYLES, ids=["quoted", "bare"])
@pytest.mark.parametrize(
    "layout", [synthetic.details, synthetic.raw, synthetic.gui, synthetic.framed_text]
)
def test_a_cut_at_any_byte_shows_unless_it_falls_between_launches(read, layout, style):
    content = layout(LAUNCHES, style)
    whole, seen = read(content), 0
    for start, profile in cuts(read, content):
        count = len(profile.kernels)
        assert {k.first_seconds for k in profile.kernels} <= {0, whole.kernels[0].first_seconds}
        # With one launch, nothing tells how many rows or sections each should have.
        if profile.complete and count > 1:
            # Nor can a cut be seen in a row's last cell, if that has no quotes.
            for kernel, expected in zip(profile.kernels, whole.kernels, strict=False):
                assert kernel.counters.keys() == expected.counters.keys(), start[-80:]
        seen += not profile.complete
    assert seen > len(content) / 4


def test_a_cut_inside_the_first_table_shows(read):
    lines = synthetic.framed_text(LAUNCHES, Style()).splitlines(keepends=True)
    assert [read("".join(lines[:n])).complete for n in range(2, 13)] == [False] * 10 + [True]


def test_a_cut_in_a_table_of_one_column_for_each_launch_shows(read):
    content = synthetic.transposed(LAUNCHES, STYLES[1])
    assert not read(content[: content.index("123.45") + 3]).complete


def test_a_cut_on_the_raw_page_shows(read):
    rule = f"  {'-' * 23} {'-' * 11} {'-' * 12}\n"
    page = "".join(
        f"  k{n} (8, 1, 1)x(32, 1, 1), Context 1, Stream 7\n  Metric Name  Metric Unit  Metric"
        f" Value\n{rule}  gpu__time_duration.sum  {'us':>11} {'5.25':>12}\n"
        f"  launch__sm_count        {'SM':>11} {'132':>12}\n\n"
        for n in range(2)
    )
    assert read(page).complete
    assert read(page.rstrip()).complete
    assert not read(page[: page.rindex("  launch__")]).complete
    assert [k.first_seconds for k in read(page[: page.rindex("25")]).kernels] == [5.25e-6]


@pytest.mark.parametrize("layout", [synthetic.raw, synthetic.framed_text])
def test_a_cut_shows_although_another_export_follows(read, layout):
    content = layout(LAUNCHES, Style())
    assert read(content + content).complete
    assert not read(content[: content.rindex("91.25") + 2] + "\n" + content).complete


def test_a_part_of_a_launch_is_not_taken_for_another_kernel(read):
    content = synthetic.details(LAUNCHES[:1] * 3, Style())
    profile = read(content[: content.rindex("Executed")])
    assert ([kernel.launches for kernel in profile.kernels], profile.complete) == ([2], False)


def test_ncus_own_count_shows_a_cut_between_launches(read):
    log = "".join(f'==PROF== Profiling "k" - {n}: 0%....100% - 8 passes\n' for n in range(3))
    assert read(log + synthetic.raw(LAUNCHES, Style())).complete
    profile = read(log + synthetic.raw(LAUNCHES[:2], Style()))
    assert not profile.complete
    assert profile.missing[0].reason == "ncu profiled 3 launches, and the file holds 2"


def test_a_compressed_export_that_is_cut_off_is_refused(read):
    assert list(cuts(read, gzip.compress(synthetic.raw(LAUNCHES, Style()).encode()))) == []


@pytest.mark.parametrize("style", STYLES, ids=["quoted", "bare"])
@pytest.mark.parametrize("layout", synthetic.LAYOUTS)
@pytest.mark.parametrize("ending", ["", "\n", "\nDone", "\nDone, in 5 s\n"])
def test_a_whole_file_is_complete_however_it_ends(read, layout, style, ending):
    content = layout(LAUNCHES, style)
    assert read(content.rstrip() + ending) == read(content)
    assert read(content).complete


@pytest.mark.parametrize("layout", [synthetic.details, synthetic.raw, synthetic.framed_text])
def test_a_cut_between_launches_does_not_pass_the_gate(read, layout):
    old, new = (read(layout(launches, Style())) for launches in (LAUNCHES, LAUNCHES[:2]))
    assert compared(old, new).gate.status == "undecided"


@needs_exports
@pytest.mark.parametrize("name", ["full-details.txt", "full-details.csv", "full-raw.csv"])
def test_the_start_of_a_real_export_fails_the_gate(tmp_path, name):
    whole = EXPORTS / "h100" / name
    (tmp_path / name).write_bytes(whole.read_bytes()[: 60_000 if "txt" in name else 200_000])
    done = cli("compare", whole, tmp_path / name, "--fail-slower", "5%")
    assert done.returncode == 1
    assert "the new file is incomplete" in done.stdout


def described(profile):
    return [(k.name, k.launches, k.launch, k.first_seconds) for k in profile.kernels], profile.card


@pytest.mark.parametrize(
    "rest",
    [
        " (63, 63, 1)x(16, 16, 1), Context 1, Stream 17, Device 0, CC 8.6",
        " (63, 63, 1)x(16, 16, 1), Device 0, CC 8.6, Invocations 10",
        ", 2020-Mar-20 14:53:13, Context 1, Stream 7",
    ],
)
def test_a_kernels_line_may_be_wrapped_anywhere(read, rest):
    line = f"  {NAME}{rest}"
    content = re.sub(r"  (first|second).*", line, synthetic.framed_text(LAUNCHES, Style()))
    expected = described(read(content))
    assert expected[0][0][0] == NAME
    wraps = [f"{line[:at]}\n{line[at:]}" for at in range(3, len(line))]
    for width in range(20, len(line)):
        wraps.append("\n".join(line[at : at + width] for at in range(0, len(line), width)))
        for indent in ("", "      "):
            lines = textwrap.wrap(line, width, subsequent_indent=indent, break_long_words=False)
            wraps.append("\n".join(lines))
    for wrapped in wraps:
        profile = read(content.replace(line, wrapped))
        assert (described(profile), profile.complete) == (expected, True), wrapped


@pytest.mark.parametrize("indent", ["", "    "])
@pytest.mark.parametrize("before", ["Done", "[7] program@127.0.0.1\n  Device 0, CC 9.0"])
def test_what_comes_before_is_no_part_of_a_wrapped_name(read, before, indent):
    content = synthetic.framed_text(LAUNCHES[:1], Style()).replace("[7] program@127.0.0.1", before)
    content = content.replace("  first", f"{indent}first").replace(" (4096", f"\n{indent}(4096")
    assert [kernel.name for kernel in read(content).kernels] == [LAUNCHES[0].name]


@pytest.mark.parametrize("style", STYLES, ids=["quoted", "bare"])
@pytest.mark.parametrize("layout", [synthetic.raw, synthetic.gui])
def test_columns_may_come_in_any_order(read, layout, style):
    content = layout(LAUNCHES, style)
    titles, *body = csv.reader(io.StringIO(content))
    unread = [f"lts__another_metric_{n}.sum" for n in range(500)]
    rows = [titles + unread, *(row + ["0" if row[0] else ""] * len(unread) for row in body)]
    assert read(style.table(row[::-1] for row in rows)) == read(content)


@pytest.mark.parametrize("layout", synthetic.LAYOUTS)
def test_no_break_spaces_do_not_change_a_name(read, layout):
    content = layout(LAUNCHES, Style())
    assert read(content.replace("float *", "float\u00a0*", 1)) == read(content)


def test_a_header_that_is_cut_off_is_named(read):
    with pytest.raises(gpuwhy.GpuwhyError, match="its header is cut off"):
        read(synthetic.raw(LAUNCHES, Style())[:30])


@pytest.mark.parametrize("error", ["", "==ERROR== LaunchFailed\n"])
@pytest.mark.parametrize("layout", synthetic.LAYOUTS)
def test_a_launch_that_failed_gets_no_all_clear(read, layout, error):
    class Failed(Style):
        def number(self, value):
            return "nan"

    profile = read(error + layout(LAUNCHES[:1], Failed()))
    assert headline(profile) == (
        "1 launch of 1 kernel, with no times. The file is incomplete. Too little was measured to"
        " look for flaws."
    )
    assert "ncu could not measure 1 launch" in [missing.reason for missing in profile.missing]


def test_the_headline_says_how_far_it_reaches(read):
    content = synthetic.details(LAUNCHES, Style())
    assert "No rule explains 100% of the kernels' time." in headline(read(content))
    times = "".join(line for line in content.splitlines(True) if re.search("ID|Duration", line))
    assert headline(read(times)).endswith("us. Too little was measured to look for flaws.")
    assert "There is no time for 1 more kernel. The file is incomplete." in headline(
        read(content.replace("123.45", "nan", 1))
    )
