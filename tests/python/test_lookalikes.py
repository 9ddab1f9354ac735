"""Kernels that resemble a rule's flaw, in real machine code. The launches are synthetic."""

import functools
import subprocess

import pytest
from support import ROOT
from synthetic_launches import diagnosed

from gpuwhy.record import native
from gpuwhy.record.binary import read_binary

ELEMENTS = 2**24


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    cubin = tmp_path_factory.mktemp("lookalikes") / "lookalikes.cubin"
    source = ROOT / "tests/binaries/lookalikes.cu"
    subprocess.run(
        [native.tool("nvcc"), "-cubin", "-lineinfo", "-arch=sm_90", source, "-o", cubin], check=True
    )
    return functools.partial(diagnosed, read_binary(cubin, 90, None))


def rules(entries):
    return [entry.rule for entry in entries]


@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "wide_sum",
        "least",
        "scaled",
        "integral",
        "darts",
        "many_decays",
        "many_trees",
        "online_softmax",
        "marked_update",
    ],
)
def test_a_loop_that_can_be_split_is_promised_a_gain_from_more_blocks(launch, name):
    first = launch(name, 8, 256, ELEMENTS).findings[0]
    assert first.rule == "small-grid"
    assert first.speedup > 10


@pytest.mark.parametrize(
    "name",
    [
        "decay",
        "spring",
        "pendulum",
        "smoothed",
        "hash_chain",
        "chase",
        "diffuse",
        "eliminate",
        "averaged_orbits",
        "tipping_bucket",
        "sweep",
    ],
)
def test_a_recurrence_is_not(launch, name):
    result = launch(name, 8, 256, ELEMENTS, slowdown=2)
    assert "small-grid" not in rules(result.findings)
    (note,) = (note for note in result.notes if note.rule == "small-grid")
    assert note.speedup is None


def test_recurrences_gain_no_more_than_the_number_that_each_thread_runs(launch):
    n = 64 * 3 * 128 * 256  # Three for each thread of 128 blocks, which fill an eighth of the card.
    (finding,) = launch("many_decays", 128, 256, n, slowdown=2).findings
    assert (finding.rule, finding.speedup) == ("small-grid", pytest.approx(3, rel=0.1))


def test_time_that_goes_to_waiting_for_a_flag_is_not_claimed(launch):
    result = launch("await_flag", 64, 128, ELEMENTS, slowdown=50)
    assert result.findings == []
    assert not result.kernels[0].at_limit


def test_a_vendors_small_grid_is_a_note_with_no_gain(launch):
    result = launch("sum", 8, 256, ELEMENTS, library="cuDNN")
    assert result.findings == []
    assert [(note.rule, note.speedup) for note in result.notes] == [("small-grid", None)]
    assert "batch" in result.notes[0].fix


@pytest.mark.parametrize(
    ("name", "grid", "number", "expected"),
    [
        ("copied", 2**16, 0, ["thin-threads"]),
        ("powered", 2**16, 0, ["slow-math"]),
        ("summed_in_place", 2**14, 48, ["pointer-aliasing"]),
        ("many_trees", 1056, 2**26, ["barrier-bound"]),
    ],
)
def test_few_bytes_in_flight_are_blamed_only_if_nothing_else_explains_the_time(
    launch, name, grid, number, expected
):
    assert rules(launch(name, grid, 256, number).findings) == expected


def test_a_few_equal_blocks_too_many_are_not_unequal_work(launch):
    uneven, even = launch("spring", 136, 1024, ELEMENTS), launch("spring", 1088, 128, ELEMENTS)
    assert (rules(uneven.findings), even.findings) == (["tail-wave"], [])
    assert (uneven.kernels[0].at_limit, even.kernels[0].at_limit) == (False, True)


def test_the_repeated_loads_of_a_tiled_product_are_those_of_shared_memory(launch):
    (finding,) = launch("product", (64, 64, 1), (32, 32, 1), 2048).findings
    assert finding.summary == "each value is loaded from shared memory about 32 times"


def test_a_product_on_tensor_cores_is_told_to_enlarge_its_tiles(launch):
    first = launch("tensor_product", (128, 32, 1), (32, 4, 1), 2048).findings[0]
    assert first.rule == "repeated-loads"
    assert "larger tile" in first.fix


@pytest.mark.parametrize(
    ("rule", "flawed", "healthy", "slowdown"),
    [
        ("constant-divergence", "looked_up", "filtered", 5),
        ("pointer-aliasing", "summed_in_place", "summed_apart", 1),
        ("pointer-aliasing", "summed_in_place", "reporting", 1),
        ("serial-section", "scanned_by_one", "iterated_by_one", 1),
        ("serial-section", "summed_by_one", "many_trees", 1),
        ("uncoalesced-access", "batch_by_rows", "batch_by_columns", 1),
        ("constant-divergence", "batch_decoded", "batch_by_columns", 10),
        ("redundant-work", "same_weights", "new_weights", 1),
        ("costly-call", "seeded", "darts", 1),
        ("costly-call", "allocate", "checked", 50),
    ],
)
def test_a_cause_is_told_from_its_lookalike_without_counters(
    launch, rule, flawed, healthy, slowdown
):
    number = 2**20 if flawed == "allocate" else 48
    first, other = (
        launch(name, 2**13, 256, number, slowdown=slowdown) for name in (flawed, healthy)
    )
    assert rule in rules(first.findings)
    assert rule not in rules(other.findings)


def test_what_one_thread_does_for_its_block_is_neither_redundant_nor_divergent(launch):
    result = launch("iterated_by_one", 2**15, 512, 0)
    assert (result.findings, rules(result.notes)) == ([], ["serial-section"])


@pytest.mark.parametrize("name", ["diffuse", "eliminate"])
def test_barriers_that_the_steps_need_are_no_reduction_tree(launch, name):
    assert "barrier-bound" not in rules(launch(name, 4096, 256, 2**20).findings)


def test_a_kernel_that_only_seeds_is_not_told_to_seed_in_a_kernel_of_its_own(launch):
    drawing, seeding = (
        launch(name, 1024, 256, 1).findings[0] for name in ("seeded", "only_seeded")
    )
    assert drawing.rule == seeding.rule == "costly-call"
    assert ("kernel of their own" in drawing.fix, "kernel of their own" in seeding.fix) == (
        True,
        False,
    )


def test_precise_roots_and_logarithms_are_named_and_their_quick_forms_are_not(launch):
    roots, logs, quick = (
        launch(name, 2**13, 256, 1024) for name in ("attracted", "entropy", "attracted_quickly")
    )
    assert "sqrtf" in roots.findings[0].summary
    assert "rsqrtf" in roots.findings[0].fix
    assert "__logf" in logs.findings[0].fix
    assert "slow-math" not in rules(quick.findings + quick.notes)


def test_a_sum_is_no_recurrence_for_calling_a_subroutine_from_several_places(launch):
    assert "small-grid" in rules(launch("attracted", 8, 64, 2**16).findings)


def test_atomics_on_a_threads_own_address_are_told_to_sum_in_a_register(launch):
    each, once = (launch(name, 2**11, 256, 256) for name in ("added_term_by_term", "added_once"))
    assert each.findings[0].rule == "atomic-contention"
    assert "local variable" in each.findings[0].fix
    assert "atomic-contention" not in rules(once.findings)


def test_a_norm_with_one_element_a_thread_is_told_its_width_and_block_size(launch):
    first = launch("standardised", 2**15, 1024, 0).findings[0]
    assert first.rule == "thin-threads"
    assert "8 elements" in first.fix
    assert "128 threads in place of 1024" in first.fix


def test_a_scan_is_not_told_to_reduce(launch):
    scan, total = (
        next(f for f in launch(name, 2**15, 256, 2**26).findings if f.rule == "barrier-bound")
        for name in ("prefix_sums", "many_trees")
    )
    assert ("BlockScan" in scan.fix, "BlockReduce" in total.fix) == (True, True)


def test_recurrences_in_a_few_large_blocks_are_told_to_use_smaller_ones(launch):
    findings = launch("filtered_rows", 8, 1024, 4096).findings
    (finding,) = (finding for finding in findings if finding.rule == "small-grid")
    assert "256 blocks of 32" in finding.fix


def test_a_polynomial_is_no_matrix_product(launch):
    assert launch("polynomial", 2**13, 256, 4096).findings == []


def test_doubles_from_a_shared_tile_are_not_float_data(launch):
    result = launch("refined_roots", 1056, 256, 2**14)
    assert "fp64-arithmetic" not in rules(result.findings + result.notes)


def test_blocks_of_one_thread_are_told_to_fill_their_warps(launch):
    alone, full = (launch("sum", 128, threads, ELEMENTS).findings[0] for threads in (1, 32))
    assert alone.rule == full.rule == "small-grid"
    assert "blocks of 256 threads" in alone.fix
    assert alone.speedup > 4 * full.speedup


@pytest.mark.parametrize("block", [(16, 16, 1), (64, 4, 1)])
def test_neighbouring_bytes_are_narrow_accesses_and_not_uncoalesced(launch, block):
    result = launch("dilated_bytes", (8192 // block[0], 8192 // block[1], 1), block, 8192)
    assert "uncoalesced-access" not in rules(result.findings + result.notes)
    assert rules(result.findings)[0] in ("thin-threads", "repeated-loads")


def test_a_narrow_block_is_not_told_to_step_along_the_index_that_it_steps_along(launch):
    result = launch("dilated_floats", (4096, 64, 1), (2, 128, 1), 8192)
    (finding,) = (own for own in result.findings if own.rule == "uncoalesced-access")
    assert "only 2 threads wide" in finding.fix
    assert "32 x 8" in finding.fix


@pytest.mark.parametrize(
    ("name", "length", "slowdown", "fires"),
    [
        ("runs_by_thread", 64, 100, True),
        ("runs_by_thread", 64, 10, False),
        ("runs_by_thread", 3, 100, False),
        ("runs_by_warp", 64, 100, False),
    ],
)
def test_a_run_for_each_thread_is_found_without_counters(launch, name, length, slowdown, fires):
    arrays = 4 * 2**20, 4 * length * 2**20, 4 * 2**20
    result = launch(name, 2**12, 256, slowdown=slowdown, arrays=arrays)
    assert rules(result.findings) == ["uncoalesced-access"] * fires
    assert all("32 neighbouring lanes" in finding.fix for finding in result.findings)


def test_a_search_of_a_table_is_not_a_run(launch):
    arrays = 2**22, 2**30, 2**22
    result = launch("linear_probing", 2**12, 256, 2**28 - 1, slowdown=10, arrays=arrays)
    assert result.findings == []


def test_a_grid_too_small_to_hide_its_loads_comes_before_their_repeats(launch):
    result = launch("swept_stencil", 256, 256, 1024)
    assert rules(result.findings)[0] == "small-grid"
    assert "repeated-loads" in rules(result.notes)


def test_a_running_sum_in_a_small_grid_is_told_to_scan(launch):
    first = launch("running_sums", 8, 256, ELEMENTS).findings[0]
    assert (first.rule, "BlockScan" in first.fix) == ("small-grid", True)


def test_changing_double_divisors_are_not_told_of_a_reciprocal_worked_out_once(launch):
    names = "one_quotient", "newton_root", "three_quotients"
    one, chained, three = (launch(name, 2**12, 256, 4096) for name in names)
    assert "slow-math" not in rules(one.findings + one.notes + chained.findings + chained.notes)
    assert "the divisors' product" in three.findings[0].fix


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("open_conflicts", ["bank-conflicts"]),
        ("ragged_conflicts", []),
        ("open_stream", []),
        ("two_open_loops", []),
    ],
)
def test_a_loop_that_the_lanes_leave_together_is_fitted_to_the_time(launch, name, expected):
    assert rules(launch(name, 2**12, 256, 0, slowdown=300).findings) == expected


def test_accesses_that_the_data_switches_off_do_not_spoil_the_emulation(launch):
    result = launch("rare_marks", 2**12, 256, 16, slowdown=0.55)
    assert "slow-math" not in rules(result.not_checked)
    assert "uncoalesced-access" not in rules(result.findings)


def test_rows_of_pixels_are_told_the_padding_that_separates_their_banks(launch):
    findings = launch("rgb_rows", 2**13, (16, 16, 1), 1024).findings
    (finding,) = (own for own in findings if own.rule == "bank-conflicts")
    assert "80 words apart and not 60" in finding.fix


def test_an_index_from_data_is_not_told_to_become_a_constant(launch):
    result = launch("local_tally", 2**12, 256, 256)
    (finding,) = (own for own in result.findings + result.notes if own.rule == "local-memory")
    assert "array[index][threadIdx.x]" in finding.fix
    assert "constant" not in finding.fix


def test_the_stores_of_a_small_structures_fields_are_partly_merged(launch):
    result = launch("brightened", ELEMENTS // 256, 256, ELEMENTS)
    assert "uncoalesced-access" not in rules(result.findings)


def test_stores_that_the_data_seldom_allows_do_not_spoil_the_emulation(launch):
    result = launch("relaxed", 4096, 256, 1024, 5, slowdown=0.4)
    assert rules(result.findings)[0] == "uncoalesced-access"


@pytest.mark.parametrize(
    ("name", "grid"), [("added_by_column", (2**14, 16, 1)), ("rows_pooled", 2**12)]
)
def test_atomics_that_the_mapping_spreads_are_uncoalesced(launch, name, grid):
    first = launch(name, grid, 256, 16).findings[0]
    assert first.rule == "uncoalesced-access"
    assert "atomics" in first.summary


def test_atomics_that_chance_spreads_are_not_uncoalesced(launch):
    result = launch("tallied_at_random", 2**12, 256, 16)
    assert "uncoalesced-access" not in rules(result.findings + result.notes)


def test_a_flag_that_the_data_may_raise_is_not_given_the_time_of_a_loop(launch):
    result = launch("least_neighbour", 2**12, 256, slowdown=200)
    assert "atomic-contention" in rules(result.not_checked)
    assert result.findings == []


@pytest.mark.parametrize("name", ["squared_in_double", "divided_in_float"])
def test_what_would_stay_slow_in_float_is_not_hidden_behind_the_doubles(launch, name):
    found = rules(launch(name, 2**16, 256, 16).findings)
    assert {"slow-math", "fp64-arithmetic"} <= set(found)


def test_a_loaded_pointer_gives_neither_an_all_clear_nor_made_up_reuse(launch):
    assert not launch("batch_by_columns", 2**13, 256, 48).kernels[0].at_limit
    strided = launch("batch_by_rows", 2**13, 256, 48)
    assert "repeated-loads" not in rules(strided.findings + strided.notes)


def test_a_texture_fetch_costs_the_l1_by_its_channels(launch):
    wide, narrow = (launch(f"{n}_texels", 2**12, 256, 1024).kernels[0] for n in ("wide", "narrow"))
    assert wide.total_seconds == pytest.approx(4 * narrow.total_seconds, rel=0.2)


def test_lookups_that_also_miss_the_constant_cache_are_found_without_counters(launch):
    """Each lane then costs more than one pass."""
    first = launch("looked_up", 2**13, 256, 2**21, slowdown=30).findings[0]
    assert first.rule == "constant-divergence"


def test_scattered_loads_may_take_the_l1_half_as_long_as_their_lines_suggest(launch):
    first = launch("batch_by_rows", 2**13, 256, 48, slowdown=0.6).findings[0]
    assert first.rule == "uncoalesced-access"


def test_a_mask_does_not_get_the_time_that_scattered_accesses_lose_to_misses(launch):
    first = launch("masked_columns", 2**13, 256, 2**22, slowdown=8).findings[0]
    assert (first.rule, first.speedup > 3) == ("uncoalesced-access", True)
