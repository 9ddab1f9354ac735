"""Any ceiling may be unknown, and a rule that does not need it still runs."""

import pytest
from msgspec.structs import replace
from support import PROFILES

import gpuwhy
from gpuwhy.hardware.ceilings import ceilings_of
from gpuwhy.profile.format import Ceilings
from gpuwhy.report import html


def example(name):
    return gpuwhy.load_profile(PROFILES / f"examples/{name}.json.gz")


def first_rule(profile):
    return gpuwhy.diagnose(profile).result.findings[0].rule


@pytest.mark.parametrize("name", ["host_loop", "bank_conflicts"])
def test_without_measured_ceilings_the_flaw_is_still_found(name):
    profile = example(name)
    assert first_rule(replace(profile, ceilings=None)) == first_rule(profile)


def test_only_the_rules_that_need_a_ceiling_are_not_checked():
    profile = example("bank_conflicts")
    profile.ceilings.pinned_to_host = None
    skipped = {entry.rule for entry in gpuwhy.diagnose(profile).result.not_checked}
    assert skipped == {"wrong-result", "transfer-bound", "pageable-transfer"}


def test_a_ceiling_says_where_it_is_from():
    profile = example("bank_conflicts")
    profile.ceilings = replace(
        profile.ceilings, dram_read=None, l1_latency=None, pinned_to_host=None
    )
    origins = ceilings_of(profile).origins
    names = ("dram_write", "dram_read", "l1_latency", "pinned_to_host")
    assert [origins.get(name) for name in names] == ["measured", "published", "assumed", None]


@pytest.mark.parametrize("has_card", [True, False])
def test_each_ceiling_can_be_the_only_one_missing_or_the_only_one_known(has_card):
    profile = example("host_loop")
    profile.card = profile.card if has_card else None
    measured = profile.ceilings
    for name in measured.__struct_fields__:
        for ceilings in (
            replace(measured, **{name: None}),
            Ceilings(**{name: getattr(measured, name)}),
        ):
            diagnosis = gpuwhy.diagnose(replace(profile, ceilings=ceilings))
            assert diagnosis.result.findings[0].rule == "host-bound", name
    assert "host-bound" in html.render(diagnosis)
