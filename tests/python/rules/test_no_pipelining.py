from gpuwhy.rules.no_pipelining import detect
from rules.made_up import LOAD, MMA, MS, WARPS, blamed, elementwise, kernel, with_tensor_cores

ASYNC_COPY, COMMIT = "LDGSTS.E.128 [R0], desc[UR4][R2.64]", "LDGDEPBAR"
BARRIER, PRODUCT = "BAR.SYNC 0x0", ("LDSM.16.M88.4 R8, [R0]", *[MMA] * 8)
BULK_COPY = "UTMALDG.2D [UR8], [UR16]"
BULK_WAIT = "SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR6], R3"


def causes(*body, seconds=MS, before=(), **counters):
    """Ten iterations, whose products keep the tensor cores busy for 164 us."""
    loop = [f"{op}  # runs=10" for op in (*body, "@P0 BRA again")]
    counters |= {"dram_read_bytes": 0, "l2_read_sectors": 0, "l2_read_requests": 0}
    sass = elementwise(*before, "again:", *loop)
    ceilings = with_tensor_cores()
    return list(detect(kernel(sass, seconds=seconds, ceilings=ceilings, counters=counters)))


def test_fires_on_a_tile_that_is_loaded_stored_and_then_multiplied():
    [cause] = causes(LOAD, "STS [R0], R4", BARRIER, *PRODUCT, BARRIER)
    assert cause.summary == "loading and multiplying take turns"
    assert blamed(cause) == {"LDG": 10 * WARPS}
    assert cause.after.memory_cycles == 0
    assert "cp.async" in cause.fix.text


def test_fires_on_asynchronous_copies_that_are_waited_for_at_once():
    [cause] = causes(ASYNC_COPY, COMMIT, "DEPBAR.LE SB0, 0x0", BARRIER, *PRODUCT)
    assert blamed(cause) == {"LDGSTS": 10 * WARPS}
    [cause] = causes(BULK_COPY, BULK_WAIT, *PRODUCT, BARRIER)
    assert "producer warp" in cause.fix.text


def test_stays_quiet_when_the_next_tile_is_on_its_way():
    assert not causes(LOAD, *PRODUCT, BARRIER, "STS [R0], R4", BARRIER)
    assert not causes(ASYNC_COPY, COMMIT, "DEPBAR.LE SB0, 0x1", BARRIER, *PRODUCT)
    assert not causes(BULK_COPY, BULK_WAIT, *PRODUCT, BARRIER, before=[BULK_COPY])


def test_nearly_fires_when_other_blocks_keep_a_unit_busy():
    in_turn = LOAD, "STS [R0], R4", BARRIER, *PRODUCT, BARRIER
    assert causes(*in_turn, seconds=0.24 * MS)
    assert not causes(*in_turn, seconds=0.23 * MS)


def test_the_gain_is_held_to_the_time_that_the_warps_waited():
    stalls = {"warp_cycles": 1e9, "stall_long_scoreboard": 2e8, "stall_barrier": 1e8}
    [cause] = causes(LOAD, "STS [R0], R4", BARRIER, *PRODUCT, BARRIER, **stalls)
    assert cause.reach == 0.3
