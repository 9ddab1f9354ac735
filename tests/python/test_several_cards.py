"""Jobs with several ranks or cards: from synthetic traces, the mock card, and others' traces."""

import shutil
import subprocess

import mock_card
import msgspec
import pytest
from pytest import approx
from support import EXPORTS, GPUWHY, assert_refused, cli, cli_json, rules_of
from synthetic_kineto import SyntheticKineto, tensors
from synthetic_ranks import SimulatedJob

import gpuwhy
from gpuwhy.inputs import jobs
from gpuwhy.library_names import collective_of_kernel
from gpuwhy.profile.io import save
from gpuwhy.report import html

TRACES = EXPORTS.parent / "traces"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_late_rank(ranks=4, **job):
    return SimulatedJob(ranks, **job).train(host=lambda rank, _: 8000 * (rank == 1))


def test_a_folder_is_a_job_whatever_else_lies_in_it(tmp_path):
    folder = with_late_rank().save(tmp_path / "job")
    (folder / "notes.txt").write_text("Run on Tuesday.")
    by_files, _ = cli_json("report", *folder.glob("*.json"), "--html", folder / "report.html")
    assert cli_json("report", folder)[0] == by_files
    assert [device["rank"] for device in by_files["devices"]] == [0, 1, 2, 3]
    assert by_files["communication"]["collectives"][0]["transfer_seconds"] == approx(3e-4, rel=0.02)


def test_two_folders_are_compared(tmp_path):
    old, new = (
        with_late_rank().save(tmp_path / "old"),
        SimulatedJob().train().save(tmp_path / "new"),
    )
    assert "A step of the loop is 1.7x faster" in cli("compare", old, new).stdout


def test_an_empty_folder_and_too_many_files_are_refused(tmp_path, monkeypatch):
    assert_refused(cli("report", tmp_path), "no profile or trace")
    monkeypatch.setattr(jobs, "MAX_RANKS", 3)
    with pytest.raises(gpuwhy.GpuwhyError, match="the limit is 3 ranks"):
        jobs.files_of([with_late_rank().save(tmp_path / "job")])


def test_no_output_replaces_a_trace_in_the_folder(tmp_path):
    folder = with_late_rank().save(tmp_path / "job")
    assert_refused(cli("report", folder, "--json", folder / "worker0.json"), "worker0.json")


def test_a_job_of_more_ranks_than_stay_in_memory_is_explained(tmp_path):
    result, _ = cli_json("report", with_late_rank(20).save(tmp_path / "job"))
    assert "for rank 1," in result["findings"][0]["summary"]
    assert "4 more ranks" in cli("report", tmp_path / "job").stdout


def test_missing_ranks_and_a_ranks_earlier_traces_are_named(tmp_path):
    folder = with_late_rank(world_size=64).save(tmp_path / "job")
    shutil.copy(folder / "worker2.json", folder / "worker2.later.json")
    result, said = cli_json("report", folder)
    assert len(result["ranks"]) == 4
    assert "4 of the job's 64 ranks" in said
    assert "only the last of each" in said


def test_ranks_are_aligned_though_their_traces_begin_and_end_at_other_steps(tmp_path):
    job = SimulatedJob(2).train(40, host=lambda rank, step: (4000 + 97 * (step * 7 % 40)) * rank)
    first, second = (trace.events for trace in job.traces)
    first[:], second[:] = first[len(first) // 8 :], second[: -len(second) // 10]
    [row] = job.diagnose(tmp_path / "job").result.communication.collectives
    assert row.transfer_seconds == approx(3e-4, rel=0.02)


def test_the_page_has_a_picture_of_ranks_against_steps(tmp_path):
    page = html.render(with_late_rank().diagnose(tmp_path / "job"))
    assert "Ranks against steps." in page
    assert "/home/me" not in page


def test_a_profile_with_communication_is_saved_whole_and_checked(tmp_path):
    profile = with_late_rank().diagnose(tmp_path / "job").profile
    save(profile, tmp_path / "saved.json")
    assert gpuwhy.load_profile("saved.json").devices == profile.devices
    profile.devices[0].communication.runs.collective[0] = 9
    (tmp_path / "bad.json").write_bytes(msgspec.json.encode(profile))
    assert_refused(cli("report", "bad.json"), "names a collective that is not there")


def test_gloos_exchanges_are_communication_and_not_the_hosts_work(tmp_path):
    trace = SyntheticKineto()
    for _ in range(10):
        trace.work("backward", 5000, trace.call("cudaLaunchKernel"))
        trace.add("user_annotation", "gloo:all_reduce", trace.gpu_done, 9000, tensors((2**20,)), 13)
        trace.now = trace.gpu_done + 9010
    result = gpuwhy.diagnose(gpuwhy.load_profile(trace.save(tmp_path / "trace"))).result
    assert [finding.rule for finding in result.findings] == ["exposed-communication"]
    assert result.ledger["communication"] == approx(0.09, rel=0.01)
    assert (result.communication.collectives[0].bytes, result.ranges) == (4 * 2**20, [])


@pytest.mark.parametrize(
    ("kernel", "collective"),
    [
        ("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*)", "send_recv"),
        ("ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(int)", "reduce_scatter"),
        ("ncclAllReduceRingLLKernel_sum_f32(ncclColl)", "all_reduce"),
        ("void (anonymous namespace)::multimem_all_reduce_kernel<float, 16>(float*)", "all_reduce"),
        ("void vllm::cross_device_reduce_1stage<half, 2>(int)", "all_reduce"),
        ("all_reduce_kernel(float*)", None),
        ("void at::native::reduce_kernel<512>(int)", None),
    ],
)
def test_only_a_vendors_names_make_a_kernel_communication(kernel, collective):
    assert collective_of_kernel(kernel) == collective


def run_on_mock(body):
    command = ["run", "--no-counters", "--", *mock_card.script(body)]
    return cli_json(*command, env=mock_card.environment())


def test_the_cards_of_one_process_are_kept_apart():
    result, _ = run_on_mock("""
        start()
        function = load("float")
        for _ in range(10):
            for card, microseconds in ((0, 3000), (1, 5000)):
                cuda.mockUseCard(card)
                launch(function, 4000, microseconds)
        cuda.cuCtxSynchronize()
    """)
    cards = [(d["index"], d["name"], d["busy_seconds"]) for d in result["devices"]]
    assert cards == [(0, "Mock card", approx(0.03)), (1, "Other mock card", approx(0.05))]
    assert "idle-gpu" in rules_of(result["findings"])
    profile = gpuwhy.load_profile("gpuwhy-run.json.gz")
    assert profile.card.name == "Other mock card"
    on_first = msgspec.structs.replace(profile.kernels[0], device=None)
    assert profile.on_card_of(on_first).card.name == "Mock card"


def test_processes_that_each_call_their_card_0_have_different_cards():
    result, said = run_on_mock("""
        if os.fork() == 0:
            os.environ["MOCK_FIRST_CARD"] = "1"
            work(40)
            sys.exit()
        work(20)
        os.wait()
    """)
    assert sorted(d["busy_seconds"] for d in result["devices"]) == approx([0.006, 0.012])
    assert result["kernels"][0]["launches"] == 60
    assert result["loop"]["iterations"] + result["loop"]["warm_up_iterations"] in (39, 40)
    assert "cards of their own" in said


def test_nccls_kernel_gets_the_size_of_its_call_and_the_job_its_number_of_ranks():
    script = mock_card.script("""
        start()
        own, nccl = load("float"), load("float", name="ncclDevKernel_AllReduce_Sum_f32_RING_LL")
        for _ in range(10):
            launch(own, 4000, 3000)
            cuda.mockNcclRange(b"ncclAllReduce", ctypes.c_int64(-77), ctypes.c_int64(5 << 20))
            cuda.mockNcclRange(None)
            launch(nccl, 16, 2000)
        cuda.cuCtxSynchronize()
    """)
    environment = mock_card.environment() | {"RANK": "3", "WORLD_SIZE": "8"}
    subprocess.run(
        [*GPUWHY, "run", "--", *script], env=environment, check=True, capture_output=True
    )
    result, said = cli_json("report", "gpuwhy-run.rank3.json.gz")
    [row] = result["communication"]["collectives"]
    assert (row["name"], row["bytes"], result["ranges"]) == ("all_reduce", 5 << 20, [])
    assert result["communication"]["exposed_seconds"] == approx(0.02)
    assert "1 of the job's 8 ranks" in said


@pytest.mark.skipif(not TRACES.is_dir(), reason="needs other people's traces")
def test_two_of_128_real_ranks_show_their_exposed_communication():
    result, said = cli_json("report", *TRACES.glob("kineto-nccl-rank*"))
    assert "exposed-communication" in rules_of(result["findings"])
    assert [d["busy_seconds"] for d in result["devices"]] == approx([0.547303, 0.575496], abs=1e-6)
    assert result["communication"]["seconds"] == approx(0.396199, abs=1e-6)
    assert "2 of the job's 128 ranks" in said
