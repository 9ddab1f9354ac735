from pytest import approx
from synthetic_ranks import SimulatedJob

from gpuwhy.facts.several_cards import Lateness, card_facts
from gpuwhy.rules.straggler import detect


def causes(job, folder):
    diagnosis = job.diagnose(folder)
    facts = card_facts(diagnosis.ranks, diagnosis.job, diagnosis.profile)
    return [cause for fact in facts if isinstance(fact, Lateness) for cause in detect(fact)]


def longer(extra, usual, late=(2,)):
    return lambda rank, _: usual + extra * (rank in late)


def test_fires_on_a_rank_whose_host_is_slow_with_its_line_and_the_gain(tmp_path):
    job = SimulatedJob().train(host=longer(8000, 20))
    result = job.diagnose(tmp_path).result
    finding = result.findings[0]
    assert "host-bound" not in [other.rule for other in result.findings]
    assert (finding.rule, finding.file, finding.line) == ("straggler", "train.py", 10)
    assert "for rank 2, whose card stands idle" in finding.summary
    assert finding.job_speedup == approx(job.seconds / SimulatedJob().train().seconds, rel=0.05)
    assert [row.rank for row in result.ranks if row.explained] == [2]
    assert [row.wait_seconds > 0.1 for row in result.ranks] == [True, True, False, True]


def test_fires_on_a_rank_whose_kernels_run_longer(tmp_path):
    job = SimulatedJob().train(compute=longer(5000, 10_000))
    finding = job.diagnose(tmp_path).result.findings[0]
    assert "for rank 2, whose kernels run longer" in finding.summary
    assert finding.job_speedup == approx(job.seconds / SimulatedJob().train().seconds, rel=0.05)


def test_fires_on_several_ranks_that_are_late_together(tmp_path):
    [cause] = causes(SimulatedJob(8).train(compute=longer(5000, 10_000, (4, 5))), tmp_path)
    assert {"rank 4", "rank 5"} == {f"rank {n}" for n in range(8) if f"rank {n}" in cause.summary}


def test_fires_without_blaming_a_rank_where_each_is_late_in_turn(tmp_path):
    job = SimulatedJob().train(compute=lambda rank, step: 10_000 + 6000 * (step % 4 == rank))
    [cause] = causes(job, tmp_path)
    assert "a different one is late each time" in cause.summary


def test_stays_quiet_on_a_slow_transfer(tmp_path):
    assert not causes(SimulatedJob(transfer=8000).train(), tmp_path)


def test_nearly_fires_on_a_rank_that_is_a_little_late(tmp_path):
    assert not causes(SimulatedJob().train(compute=longer(500, 10_000)), tmp_path)
    assert causes(SimulatedJob().train(compute=longer(1500, 10_000)), tmp_path)
