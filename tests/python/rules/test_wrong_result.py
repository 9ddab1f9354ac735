from gpuwhy.profile.cases import Check
from gpuwhy.rules.wrong_result import detect
from rules.made_up import evidence


def test_fires_on_a_mismatch_and_quotes_it():
    [cause] = detect(Check([1000, 1001], "at size 1001, element 1000 is nan, and not 2"))
    assert cause.summary.startswith("the result is wrong")
    assert evidence(cause) == ["at size 1001, element 1000 is nan, and not 2"]


def test_stays_quiet_when_every_size_matches():
    assert not list(detect(Check([1000, 1001])))


def test_nearly_fires_but_only_an_absent_mismatch_passes():
    assert not list(detect(Check([1000], None)))
    [cause] = detect(Check([1000], ""))
    assert cause.summary.startswith("the result is wrong")
