"""Reading Nsight Compute's files: synthetic ones, and other people's where they are found."""

import csv
import gzip
import json
import os
import sys
from pathlib import Path

import ncu_exports as synthetic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ncu_exports import Launch, Style
from support import EXPORTS, needs_exports, rules_of

import gpuwhy
from gpuwhy import inputs
from gpuwhy.profile.io import load, save
from gpuwhy.report import html

SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
LAUNCHES = [Launch("void copy<float, 4>(T1 *, int)", ns) for ns in (31_870, 1_030_000, 32_010)]
NOISE = [
    "==PROF== Connected to process 7 (/home/someone/a.out)",
    '{"loss": 1}',
    'a 5" nail',
    "id,3",
]


@pytest.fixture
def read(tmp_path):
    def read(content, decimal=None):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return inputs.read(path, decimal)

    return read


@settings(SEEDED, max_examples=250)
@given(
    times=st.lists(st.integers(100, 10**7).map(lambda t: 10 * t), min_size=1, max_size=4),
    layout=st.sampled_from(synthetic.LAYOUTS),
    style=st.builds(
        Style,
        st.sampled_from(list(synthetic.LOCALES)),
        st.sampled_from(list(synthetic.TIME_UNITS)),
        st.sampled_from(",;\t"),
        st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    noise=st.lists(st.sampled_from(NOISE), max_size=3),
)
def test_the_same_content_gives_the_same_kernels(
    read, times, layout, style, encoding, line_end, noise
):
    launches = [Launch(f"void k{i}<1, 2>(int, T1 *)", ns) for i, ns in enumerate(times)]
    around = "".join(line + "\n" for line in noise)
    content = (around + layout(launches, style) + around).replace("\n", line_end)
    if encoding == "cp1252":
        content = content.replace("\u202f", "\u00a0")
    kernels = read(content.encode(encoding)).kernels
    assert [k.name for k in kernels] == [launch.name for launch in launches]
    assert [1e9 * k.first_seconds for k in kernels] == pytest.approx(times)
    for kernel in kernels:
        assert (kernel.launch.grid, kernel.launch.block) == ((4096, 1, 1), (256, 1, 1))
        assert kernel.counters["instructions"] == 32_768_000
        assert kernel.counters["dram_percent"] == 91.25


@settings(SEEDED, max_examples=150)
@given(
    layout=st.sampled_from(synthetic.LAYOUTS),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from([*'",.\n0;e', "", "9" * 30])),
        min_size=1,
        max_size=6,
    ),
)
def test_a_damaged_export_is_explained_or_refused(read, layout, edits):
    content = layout(LAUNCHES, Style())
    for place, removed, added in edits:
        at = int(place * len(content))
        content = content[:at] + added + content[at + removed :]
    try:
        result = gpuwhy.diagnose(read(content)).to_dict()
    except gpuwhy.GpuwhyError as error:
        assert "\n" not in str(error)
    else:
        assert json.loads(json.dumps(result, allow_nan=False))["kernels"]


def bare(*rows):
    header = '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    return header + "".join(f'"0","k","{n}","{unit}","{value}"\n' for n, unit, value in rows)


@pytest.mark.parametrize(
    ("rows", "decimal", "nanoseconds"),
    [
        ([("Duration", "ns", "31.872")], None, 31_872),
        ([("Duration", "ns", "31,872")], None, 31_872),
        ([("Duration", "ns", "1,94,31,872")], None, 19_431_872),
        ([("Duration", "ns", "3.1872E+04")], None, 31_872),
        ([("Duration", "us", "31.872"), ("SM [%]", "%", "7.5")], None, 31_872),
        ([("Duration", "us", "31.872"), ("SM [%]", "%", "7,5")], None, 31_872_000),
        ([("Duration", "us", "31.872"), ("Grid Size", "", "4,096")], None, 31_872),
        ([("Duration", "us", "31.872")], "point", 31_872),
        ([("Duration", "us", "31.872")], "comma", 31_872_000),
    ],
)
def test_three_digits_after_a_mark_are_settled(read, rows, decimal, nanoseconds):
    assert 1e9 * read(bare(*rows), decimal).kernels[0].first_seconds == pytest.approx(nanoseconds)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (bare(("Duration", "us", "31.872")), "ambiguous.*--decimal"),
        (bare(("Duration", "", "31")), "no unit"),
        (bare(("Duration", "us", "46.080.000"), ("Elapsed Cycles", "cycle", "91070")), "cannot be"),
        (bare(), "no launch under it"),
        (
            "==PROF== Connected\n==ERROR== No rights to /home/someone/a.out\n",
            "failed run.*to a.out",
        ),
        ('"Kernel Name","k",\n"Address","Source"\n"0x1","EXIT"\n', "source page"),
        ("==12== Profiling result:\n", "nvprof"),
        (b"PK\x03\x04", "save the export in it as CSV"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, words):
    with pytest.raises(gpuwhy.GpuwhyError, match=words):
        read(content)


def test_a_report_without_its_reader_says_what_to_install(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    with pytest.raises(gpuwhy.GpuwhyError, match="pip install ncu-report"):
        read(b"NVR\0\2\0\0\0\x08\x07")


def test_launches_are_grouped_and_the_profile_can_be_saved(read, tmp_path):
    small = Launch(LAUNCHES[0].name, 2_000, blocks=1)
    profile = read(gzip.compress(synthetic.raw([small, *LAUNCHES], Style()).encode()))
    (kernel,) = profile.kernels
    assert (kernel.launches, kernel.launch.blocks) == (4, 4096)
    assert (kernel.first_seconds, kernel.typical_seconds) == pytest.approx((2e-6, 32.01e-6))
    assert kernel.spread_seconds == pytest.approx(1.4826 * 0.14e-6)
    save(profile, tmp_path / "saved.json")
    assert load(tmp_path / "saved.json") == profile


def test_percentages_alone_give_a_bound_and_the_rest_is_listed_as_not_checked(read):
    diagnosis = gpuwhy.diagnose(read(synthetic.details(LAUNCHES, Style())))
    (row,) = diagnosis.result.kernels
    assert (row.bound, row.roof_fraction) == ("dram", 0.9125)
    reasons = {entry.rule: entry.reason for entry in diagnosis.result.not_checked}
    assert "ncu --set full" in reasons["uncoalesced-access"]
    assert "dead-code" not in reasons
    assert "not measured" in html.render(diagnosis)


def test_a_missing_time_is_null_and_a_name_stays_text(read):
    content = bare(("lts__t_sectors.sum", "sector", "5"), ("Duration", "", "n/a"))
    diagnosis = gpuwhy.diagnose(read(content.replace('"k"', '"<script>k"')))
    assert diagnosis.to_dict()["kernels"][0]["total_seconds"] is None
    assert "<script>" not in html.render(diagnosis)


def test_a_cut_off_file_keeps_its_whole_rows(read):
    profile = read(synthetic.raw(LAUNCHES, Style())[:-3])
    assert (profile.kernels[0].launches, profile.complete) == (2, False)


def test_a_table_without_its_kernels_line_is_a_launch_of_its_own(read):
    lines = synthetic.text([Launch(name, 50_000) for name in "abc"], Style()).splitlines(True)
    kernels = read("".join(line for line in lines if not line.startswith(("  a", "  c")))).kernels
    assert [(k.name, k.launches) for k in kernels] == [("(unnamed kernel)", 2), ("b", 1)]


@needs_exports
@pytest.mark.parametrize(
    ("name", "launches", "first", "nanoseconds"),
    [
        ("h100/basic-details.csv", 17, "divide(", 46_720),
        ("h100/full-details.csv", 17, "divide(", 46_080),
        ("h100/full-details.txt", 17, "divide(", 46_080),
        ("h100/full-raw.csv", 17, "divide(", 46_080),
        ("h100/full-raw-base-units.csv", 17, "divide(", 46_080),
        ("h100/metrics-with-program-output.csv", 17, "divide(", 47_072),
        ("public/a100-raw-interrupted-run.csv", 111, "computeOffsetsKernel<(bool)0,", 4832),
        ("public/a10g-details-custom-metrics-flops.csv", 9, "basic(int,", 10_776_576),
        ("public/a10g-text-per-kernel-summary.txt", 30, "esmm_shmem_multi(", 2_880_000),
        ("public/b200-raw-logfile.csv", 16, "PersistentVariableLength", 12_736),
        ("public/gui-summary-decimal-comma-bom.csv", 2604, "rgb_to_ycbcr_kernel", 50_460),
        ("public/h800-gui-transposed-bom.csv", 1, "kernelssoftmaxSoftmax", 741_860),
        ("public/jetson-orin-details-na-crlf.csv", 424, "computeOffsetsKernel<0, 0>", None),
        ("public/rtx2060-raw-utf16-windows.csv", 4, "kQuantizeBlockwise<float,", 41_657.407),
        ("public/t4-details-rules-thousands.csv", 1, "copy_blocked[v1,", 21_058_944),
        ("public/v100-2020-details-stdout-mixed.csv", 20, "Kernel", 9216),
        ("public/v100-2020-text-details.txt", 20, "Kernel", 9250),
    ],
)
def test_real_exports(name, launches, first, nanoseconds):
    rows = gpuwhy.diagnose(gpuwhy.load_profile(EXPORTS / name)).to_dict()["kernels"]
    assert sum(row["launches"] for row in rows) == launches
    assert first in rows[0]["name"]
    assert rows[0]["first_seconds"] == (nanoseconds and pytest.approx(1e-9 * nanoseconds))


@needs_exports
def test_totals_show_the_emptied_kernel_and_leave_cub_alone():
    diagnosis = gpuwhy.diagnose(gpuwhy.load_profile(EXPORTS / "h100/full-raw.csv"))
    result = diagnosis.to_dict()
    assert rules_of(result["findings"], kernel="distance<double, 0>") == ["dead-code"]
    cub = next(row for row in result["kernels"] if "DeviceReduceKernel<" in row["name"])
    assert not rules_of(result["findings"] + result["notes"], kernel_id=cub["id"])
    assert (cub["bound"], round(cub["roof_fraction"], 1)) == ("dram", 0.9)
    assert "Roofline. " in html.render(diagnosis)


def sample(name):
    """One of NVIDIA's own, from an installation of Nsight Compute."""
    pytest.importorskip("ncu_report")
    homes = [Path(home) for home in os.environ.get("NSIGHT_COMPUTE", "").split(os.pathsep) if home]
    homes += [
        *Path("/opt/nvidia/nsight-compute").glob("*"),
        *Path("/usr/local/cuda").glob("nsight*"),
    ]
    found = [path for home in homes for path in home.glob(f"extras/samples/*/{name}.ncu-rep")]
    return found[0] if found else pytest.skip("needs Nsight Compute's samples")


@pytest.mark.parametrize(
    ("name", "rule", "line"),
    [
        ("transposeCoalesced", "bank-conflicts", "tile[threadIdx.x]"),
        ("sobelDouble", "fp64-arithmetic", "pImg["),
        ("transposeNoBankConflicts", None, None),
        ("addConstDouble", None, None),
    ],
)
def test_a_report_with_instructions_meets_the_ordinary_rules(name, rule, line):
    profile = gpuwhy.load_profile(sample(name))
    result = gpuwhy.diagnose(profile).result
    assert profile.kernels[0].samples
    assert [entry.rule for entry in result.not_checked] == ["wrong-result"]
    assert [finding.rule for finding in result.findings] == [rule] * bool(rule)
    for finding in result.findings:
        assert line in profile.sources[finding.file][finding.line]
        assert not finding.file.startswith("/")
