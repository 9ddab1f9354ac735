from pytest import approx
from synthetic_ranks import SimulatedJob

from gpuwhy.facts.several_cards import Exchanges
from gpuwhy.profile.communication import Collective, Message
from gpuwhy.rules.exposed_communication import detect


def cause_of(size=2**26, exposed=1.0, compute=2.0, library=None):
    collective = Collective(Message("all_reduce", size), 10, 1, 0.1, exposed, host_library=library)
    return next(detect(Exchanges([collective], compute, None)), None)


def test_fires_with_the_collective_its_size_bandwidth_and_line_and_the_gain(tmp_path):
    job = SimulatedJob(transfer=4000).train()
    [finding] = job.diagnose(tmp_path).result.findings
    assert (finding.rule, finding.file, finding.line) == ("exposed-communication", "train.py", 30)
    said = " ".join(item.text for item in finding.evidence)
    assert "all_reduce of 100 MB among 4 ranks" in said
    assert "at 37.5 GB/s" in said  # Each link carries 1.5 times the message.
    hidden = SimulatedJob(transfer=4000).train(hidden=True)
    assert finding.job_speedup == approx(job.seconds / hidden.seconds, rel=0.05)


def test_stays_quiet_on_communication_that_is_hidden(tmp_path):
    result = SimulatedJob(transfer=4000).train(hidden=True).diagnose(tmp_path).result
    assert not result.findings
    assert result.communication.exposed_seconds < 0.01 < 0.08 < result.communication.seconds
    assert cause_of(exposed=0) is None


def test_stays_quiet_on_a_wait_for_a_late_rank_once_that_rank_is_given(tmp_path):
    job = SimulatedJob().train(compute=lambda rank, _: 10_000 + 8000 * (rank == 3))
    assert [f.rule for f in job.diagnose(tmp_path).result.findings] == ["straggler"]
    [alone] = job.diagnose(tmp_path, given=[0]).result.findings
    assert "include any wait for a rank that is late" in alone.evidence[1].text


def test_nearly_fires_on_a_short_transfer(tmp_path):
    assert not SimulatedJob(transfer=800).train().diagnose(tmp_path).result.findings


def test_no_more_is_hidden_than_there_is_computing_unless_halving_saves_more():
    assert [cause_of(compute=seconds).saved for seconds in (2, 0.7, 0.1)] == [1, 0.7, 0.5]


def test_the_advice_depends_on_the_size_and_the_library():
    assert "merge" in cause_of(size=4096).fix.text
    assert "DistributedDataParallel" in cause_of().fix.worded_for("torch")
    assert "nccl" in cause_of(library="Gloo").fix.text
    assert "nonblocking" in cause_of(library="MPI").fix.text
