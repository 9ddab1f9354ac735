"""Reading Nsight Systems' files: synthetic ones, and other people's where they are found."""

import contextlib
import gzip
import os
import sqlite3
import struct

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from support import EXPORTS, assert_refused, cli, cli_json
from synthetic_nsys import PID, T4, SyntheticExport

import gpuwhy
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.profile import limits

TRACES = EXPORTS.parent / "traces"
# Synthetic, in the layout of `nsys stats`.
SUMMARY = """\
result: 42, total time 3 s
 ** NVTX Range Summary (nvtx_sum):

 Time (%)  Total Time (ns)  Instances   Avg (ns)     Style   Range
 --------  ---------------  ---------  -----------  -------  -----
    100.0        9,000,000          1  9,000,000.0  PushPop  :all

 ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances  Avg (ns)   Med (ns)            Name
 --------  ---------------  ---------  ---------  ---------  -----------------------
     75.0        6,000,000         20  300,000.0  290,000.0  ampere_sgemm_128x64_tn
     25.0        2,000,000      1,000    2,000.0    1,900.0  scale(float *, int)

Done.
"""
AS_CSV = """\
Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Name
75.0,6000000,20,300000.0,290000.0,ampere_sgemm_128x64_tn
25.0,2000000,1000,2000.0,1900.0,"scale(float *, int)"
"""
LAYOUTS = {
    "columns": SUMMARY,
    "decimal comma": SUMMARY.translate(str.maketrans(",.", ".,")).replace("*.", "*,"),
    "pasted": "\n".join(line.strip() for line in SUMMARY.splitlines()),
    "csv": AS_CSV,
    "spreadsheet": "Kernels;;\r\n\r\nTIME (%);TOTAL TIME (MS);INSTANCES;MED (US);NAME\r\n;;;;\r\n"
    "75;6,0;20;290;ampere_sgemm_128x64_tn\r\n25;2,0;1000;1,9;scale(float *, int)\r\n",
    "gui": "Time\tTotal Time\tInstances\tMed\tName\n75.0%\t6.000 ms\t20\t290.000 \u03bcs\t"
    "ampere_sgemm_128x64_tn\n25.0%\t2.000 ms\t1000\t1.900 \u03bcs\tscale(float *, int)\n",
    "boxed": "+---+\n| Time (%) | Total Time (ns) | Instances | Med (ns) | Name |\n+---+---+\n"
    "| 75.0 | 6,000,000 | 20 | 290,000.0 | ampere_sgemm_128x64_tn |\n"
    "| 25.0 | 2,000,000 | 1,000 | 1,900.0 | scale(float *, int) |\n+---+\n",
}
GPU_TRACE = (
    "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Bytes (MB),Device,Strm,Name\n"
)
GPU_TRACE += "100,900,1,,,,,,,4.000,Tesla T4 (1),7,[CUDA memcpy Host-to-Device]\n"
GPU_TRACE += "".join(
    f"{n}000000,400000,{n},64,1,1,256,1,1,,Tesla T4 (1),7,step\n" for n in range(2, 12)
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explain(path):
    return gpuwhy.diagnose(gpuwhy.load_profile(path)).result


def of_text(text, folder, encoding="utf-8"):
    (folder / "stats").write_bytes(text.encode(encoding))
    return explain(folder / "stats")


def test_an_export_gets_its_loop_its_card_and_a_finding_in_the_users_range(tmp_path):
    result, said = cli_json(
        "report", SyntheticExport().loop(host=3 * 10**6).save(tmp_path / "a b?#")
    )
    assert result["loop"]["seconds"] == approx(4e-3, rel=0.01)
    assert result["devices"] == [
        {"index": 0, "name": "Tesla T4", "busy_seconds": approx(0.02), "rank": None}
    ]
    first = result["findings"][0]
    assert (first["rule"], first["line_hint"]) == ("host-bound", "in the NVTX range 'step N'")
    assert "Nsight Systems records none" in said


def test_an_export_is_left_as_it_was_and_may_be_gzipped(tmp_path):
    path = SyntheticExport().loop().save(tmp_path / "export")
    before = path.read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(before))
    assert explain(path) == explain(tmp_path / "packed")
    assert (path.read_bytes(), sorted(file.name for file in tmp_path.iterdir())) == (
        before,
        ["export", "packed"],
    )
    assert_refused(cli("report", "packed", "--json", path), "another profiler's trace")


@pytest.mark.parametrize("table", ["CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS", "TARGET_INFO_GPU"])
def test_any_table_but_the_kernels_may_be_missing(table, tmp_path):
    export = SyntheticExport().loop()
    del export.tables[table]
    result = explain(export.save(tmp_path / "export"))
    assert (result.kernels[0].launches, result.findings) == (20, [])


def test_a_card_that_gpuwhy_does_not_know_gets_its_peaks_from_the_file(tmp_path):
    card = T4 | {"name": "Unheard of", "clockRate": 15 * 10**8, "l2CacheSize": 2**22}
    path = SyntheticExport(card | {"memoryBandwidth": 128 * 10**9}).loop().save(tmp_path / "export")
    assert ceilings_of(gpuwhy.load_profile(path)).dram_read == approx(128e9)


def test_files_that_cannot_be_used_say_why(tmp_path, monkeypatch):
    whole = SyntheticExport().loop(200).save(tmp_path / "whole")
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-4096])
    assert_refused(cli("report", "cut"), "cut short")
    on_cpu = SyntheticExport()
    on_cpu.sync()
    assert_refused(cli("report", on_cpu.save(tmp_path / "cpu")), "no kernels", "--trace=cuda")
    with contextlib.closing(sqlite3.connect("other")) as other:
        other.execute("CREATE TABLE songs (title)")
    assert_refused(cli("report", "other"), "not an export of Nsight Systems")
    monkeypatch.setattr(limits, "MAX_TRACE_EVENTS", 100)
    with pytest.raises(gpuwhy.GpuwhyError, match="the limit is 100"):
        gpuwhy.load_profile(whole)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_damaged_cell_never_crashes(tmp_path, data):
    export = SyntheticExport().loop(6)
    rows = export.tables[data.draw(st.sampled_from(sorted(export.tables)))]
    row = data.draw(st.sampled_from(rows))
    odd = st.sampled_from([None, -1, 0, 2**40, 2**63 - 1, -(2**63), 1e300, "x", b"\xff"])
    row[data.draw(st.sampled_from(sorted(row)))] = data.draw(odd)
    (tmp_path / "export").unlink(missing_ok=True)
    with contextlib.suppress(gpuwhy.GpuwhyError):
        assert sum(k.launches for k in explain(export.save(tmp_path / "export")).kernels) <= 6


def test_only_the_rank_is_taken_from_the_environment(tmp_path):
    export = SyntheticExport().loop()
    variables = ["SECRET=swordfish", "OMPI_COMM_WORLD_RANK=5", "OMPI_COMM_WORLD_SIZE=8"]
    export.tables["META_DATA_CAPTURE"] = [{"name": "ENVIRONMENT", "value": v} for v in variables]
    result, said = cli_json("report", export.save(tmp_path / "export"), "--html", "page.html")
    assert result["devices"][0]["rank"] == 5
    assert "swordfish" not in said + (tmp_path / "page.html").read_text()


def test_two_processes_keep_their_own_calls_cards_and_message_sizes(tmp_path):
    export = SyntheticExport(card=None)
    payload = struct.pack("<6Q", 1, 2, 16, 32, 2**63 + 5, 8 << 20)
    for device, computing in ((0, 10**6), (1, 3 * 10**6)):
        export.pid, export.device, export._calls = PID + (device << 24), device, 0
        for step in range(20):
            export.now = export.gpu_done = begun = 10**6 + step * (33 * 10**5 + 999 * step)
            export.launch("advance(float *)", computing)
            export.range("ncclAllReduce", export.now - 1, payload)
            export.launch("ncclDevKernel_AllReduce_Sum_f32", begun + 32 * 10**5 - export.gpu_done)
    result = explain(export.save(tmp_path / "export"))
    assert [kernel.launches for kernel in result.kernels] == [40, 40]
    assert result.communication.collectives[0].bytes == 8 << 20
    assert "for card 1, whose kernels run longer" in result.findings[0].summary


def test_pytorchs_ranges_are_operators_and_mpis_calls_communication(tmp_path):
    export = SyntheticExport()
    for step in range(10):
        start = export.now
        export.launch("advance(float *)", 10**6)
        export.range(f"aten::mm, seq = {step}, op_id = {step}", start)
        export.sync()
        row = {"start": export.now, "end": export.now + 10**6, "globalTid": PID + 5, "size": 2**21}
        export.tables["MPI_P2P_EVENTS"].append(row | {"textId": export.string("MPI_Recv")})
        export.now += 10**6
    result = explain(export.save(tmp_path / "export"))
    assert ([row.name for row in result.operators], result.ranges) == (["aten::mm"], [])
    assert "nonblocking" in result.findings[0].fix


def test_a_report_is_exported_by_nsys_or_else_the_command_is_given(tmp_path):
    (tmp_path / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 1.\n")
    environment = {**os.environ, "PATH": str(tmp_path)}
    done = cli("report", "my run.nsys-rep", env=environment)
    assert_refused(done, "nsys export --type sqlite --output 'my run.sqlite' 'my run.nsys-rep'")
    SyntheticExport().loop().save(tmp_path / "made")
    mock = tmp_path / "nsys"
    mock.write_text(f'#!/bin/sh\n[ -s "$6" ] && /bin/cp {tmp_path}/made "$5"\n')
    mock.chmod(0o755)
    assert cli_json("report", "my run.nsys-rep", env=environment)[0]["kernels"][0]["launches"] == 20
    mock.write_text("#!/bin/sh\necho the report is newer >&2; exit 1\n")
    assert_refused(cli("report", "my run.nsys-rep", env=environment), "the report is newer")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_the_sum_of_kernels_gives_the_same(layout, encoding, tmp_path):
    result = of_text(LAYOUTS[layout], tmp_path, encoding)
    rows = [(k.launches, k.total_seconds, k.median_seconds) for k in result.kernels]
    assert rows == [approx((20, 6e-3, 290e-6)), approx((1000, 2e-3, 1.9e-6))]
    assert (result.complete, result.findings[0].rule) == (True, "tensor-cores-unused")


def test_a_number_that_could_be_read_either_way_needs_the_decimal_mark(tmp_path):
    (tmp_path / "stats").write_text("Total Time (ms);Instances;Name\n1,500;3;step\n")
    assert_refused(cli("report", "stats"), "1,500", "--decimal")
    result, _ = cli_json("report", "stats", "--decimal", "comma")
    assert result["kernels"][0]["total_seconds"] == approx(1.5e-3)


@pytest.mark.parametrize("text", [SUMMARY, AS_CSV])
@pytest.mark.parametrize("past", [0, 12])
def test_a_sum_that_is_cut_short_is_incomplete(text, past, tmp_path):
    assert not of_text(text[: text.index("25.0") + past], tmp_path).complete


def test_a_trace_of_the_gpu_alone_blames_nothing_on_the_host(tmp_path):
    result = of_text(GPU_TRACE, tmp_path)
    assert result.loop.seconds == approx(1e-3)
    assert (result.devices[0].index, result.devices[0].name, result.findings) == (1, "Tesla T4", [])


def test_a_sum_of_calls_alone_names_the_report_that_is_needed(tmp_path):
    (tmp_path / "stats").write_text("Time (%),Total Time (ns),Num Calls,Name\n100,5,1,cudaFree\n")
    assert_refused(cli("report", "stats"), "cuda_gpu_kern_sum")


@pytest.mark.skipif(not TRACES.is_dir(), reason="needs other people's traces")
@pytest.mark.parametrize(
    ("name", "launches", "seconds", "cards", "communication"),
    [
        ("nsys-power-iteration.sqlite", 3689, 1.131743, 1, None),
        ("nsys-2gpu-attention.sqlite", 4010, 0.535201, 2, 0.025402),
        ("nsys-stats-transformer.txt", 7328, 3.389069, 0, None),
    ],
)
def test_real_files_give_their_launches_and_times(name, launches, seconds, cards, communication):
    result = explain(TRACES / name)
    assert sum(kernel.launches for kernel in result.kernels) == launches
    assert sum(kernel.total_seconds for kernel in result.kernels) == approx(seconds, abs=1e-6)
    assert len(result.devices) == cards
    assert (result.communication and result.communication.seconds) == approx(
        communication, abs=1e-6
    )


def test_a_row_whose_time_is_no_number_is_not_dropped_in_silence(tmp_path):
    assert not of_text(GPU_TRACE.replace("5000000,400000", "5000000,#N/A"), tmp_path).complete
