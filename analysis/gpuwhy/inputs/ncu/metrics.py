"""Nsight Compute's names for what gpuwhy reads, in all its versions and on all chips."""

import re
from functools import lru_cache

ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
ACTIVE = ".avg.pct_of_peak_sustained_active"
DURATION = "gpu__time_duration.sum"
#: The minimum and maximum duration in a per-kernel summary, which are stored as if they were
#: metrics.
SHORTEST, LONGEST = "shortest", "longest"
DEVICE = "device__attribute_"
CARD_NAME = f"{DEVICE}display_name"
_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_{}.sum"
_REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum"
_THREAD_OPS = "{}__sass_thread_inst_executed_op_{}_pred_on.sum"

#: The profile's counter -> the metrics that give it, best first.
COUNTERS: dict[str, tuple[str, ...]] = {
    "cycles": ("sm__cycles_elapsed.max", "gpc__cycles_elapsed.max", "sm__cycles_elapsed.avg"),
    "clock": ("sm__cycles_elapsed.avg.per_second", "gpc__cycles_elapsed.avg.per_second"),
    "active_cycles_mean": ("sm__cycles_active.avg",),
    "active_cycles_max": ("sm__cycles_active.max",),
    "warp_cycles": ("sm__warps_active.sum",),
    "instructions": ("smsp__inst_executed.sum", "sm__inst_executed.sum", "inst_executed"),
    "instructions_busiest_scheduler": ("smsp__inst_executed.max",),
    "lane_instructions": ("smsp__thread_inst_executed.sum",),
    "lane_instructions_on": ("smsp__thread_inst_executed_pred_on.sum",),
    "dram_read_bytes": ("dram__bytes_read.sum", "dram__bytes_op_read.sum"),
    "dram_write_bytes": ("dram__bytes_write.sum", "dram__bytes_op_write.sum"),
    "dram_bytes": ("dram__bytes.sum",),
    "l2_cycles": ("lts__cycles_elapsed.avg",),
    "l2_sectors": ("lts__t_sectors.sum",),
    "l2_read_sectors": ("lts__t_sectors_srcunit_tex_op_read.sum",),
    "l2_write_sectors": ("lts__t_sectors_srcunit_tex_op_write.sum",),
    "l2_read_requests": ("lts__t_requests_srcunit_tex_op_read.sum",),
    "l2_write_requests": ("lts__t_requests_srcunit_tex_op_write.sum",),
    "l2_atomic_cycles": ("lts__d_atomic_input_cycles_active.sum",),
    "l2_atomic_cycles_busiest_slice": ("lts__d_atomic_input_cycles_active.max",),
    "global_load_sectors": (_SECTORS.format("global_op_ld"),),
    "global_store_sectors": (_SECTORS.format("global_op_st"),),
    "global_atomic_sectors": (_SECTORS.format("global_op_atom"),),
    "global_reduction_sectors": (_SECTORS.format("global_op_red"),),
    "local_load_sectors": (_SECTORS.format("local_op_ld"),),
    "local_store_sectors": (_SECTORS.format("local_op_st"),),
    "global_load_requests": (_REQUESTS.format("ld"),),
    "global_store_requests": (_REQUESTS.format("st"),),
    "l1_wavefronts": ("l1tex__data_pipe_lsu_wavefronts.sum",),
    "shared_wavefronts": ("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",),
    "shared_atomics": ("smsp__inst_executed_op_shared_atom.sum",),
    "l1_tag_lookups": ("l1tex__t_set_accesses.sum", "memory_l1_tag_requests_global"),
    "sectors": ("memory_l2_theoretical_sectors_global",),
    "sectors_ideal": ("memory_l2_theoretical_sectors_global_ideal",),
    "wavefronts": ("memory_l1_wavefronts_shared",),
    "wavefronts_ideal": ("memory_l1_wavefronts_shared_ideal",),
    "compute_percent": (f"sm__throughput{ELAPSED}",),
    "memory_percent": (f"gpu__compute_memory_throughput{ELAPSED}",),
    "dram_percent": (f"gpu__dram_throughput{ELAPSED}", f"dram__throughput{ELAPSED}"),
    "l1_percent": (f"l1tex__throughput{ELAPSED}", f"l1tex__throughput{ACTIVE}"),
    "l2_percent": (f"lts__throughput{ELAPSED}",),
    "issue_percent": (f"sm__issue_active{ELAPSED}", f"sm__inst_issued{ACTIVE}"),
    "pipe_xu_percent": (f"sm__inst_executed_pipe_xu{ELAPSED}",),
    "tensor_busy_percent": (f"sm__pipe_tensor_cycles_active{ELAPSED}",),
    **{
        f"pipe_{pipe}_percent": (f"sm__pipe_{pipe}_cycles_active{ELAPSED}",)
        for pipe in ("alu", "fma", "fp64")
    },
    **{
        f"pipe_{pipe}": (f"sm__inst_executed_pipe_{pipe}.sum",)
        for pipe in ("alu", "fma", "fp64", "xu", "adu")
    },
    "occupancy_percent": (f"sm__warps_active{ACTIVE}",),
    "occupancy_limit_percent": ("sm__maximum_warps_per_active_cycle_pct",),
    "blocks_by_threads": ("launch__occupancy_limit_warps",),
    "blocks_by_slots": ("launch__occupancy_limit_blocks",),
    "blocks_by_registers": ("launch__occupancy_limit_registers",),
    "blocks_by_shared": ("launch__occupancy_limit_shared_mem",),
    "waves": ("launch__waves_per_multiprocessor",),
    "sms": ("launch__sm_count", f"{DEVICE}multiprocessor_count"),
}
EXTENTS = {
    f"{part}_{axis}": f"launch__{part}_{'' if axis == 'size' else 'dim_'}{axis}"
    for part in ("grid", "block")
    for axis in ("x", "y", "z", "size")
}
#: Like COUNTERS, for quantities that only serve to derive a counter or the launch's shape.
STEPS: dict[str, tuple[str, ...]] = {
    "seconds": (DURATION, "gpu__time_duration.avg", "gpu__time_active.sum", "gpu__time_active.avg"),
    SHORTEST: (SHORTEST,),
    LONGEST: (LONGEST,),
    "dram_rate": ("dram__bytes.sum.per_second",),
    "dram_read_sectors": ("dram__sectors_read.sum", "dram__sectors_op_read.sum"),
    "dram_write_sectors": ("dram__sectors_write.sum", "dram__sectors_op_write.sum"),
    "dram_clock": ("dram__cycles_elapsed.avg.per_second",),
    "dram_bytes_a_cycle": ("dram__bytes.sum.peak_sustained",),
    "scheduler_instructions": ("smsp__inst_executed.avg",),
    "lanes": ("smsp__thread_inst_executed_per_inst_executed.ratio",),
    "lanes_on": ("smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",),
    "active_warps": ("sm__warps_active.avg.per_cycle_active",),
    "l1_wavefronts_percent": (f"l1tex__data_pipe_lsu_wavefronts{ELAPSED}",),
    "l2_atomic_percent": (f"lts__d_atomic_input_cycles_active{ELAPSED}",),
    "l2_atomic_percent_busiest": (
        "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
    ),
    "l2_all_cycles": ("lts__cycles_elapsed.sum",),
    "registers": ("launch__registers_per_thread",),
    "static_shared": ("launch__shared_mem_per_block_static",),
    "dynamic_shared": ("launch__shared_mem_per_block_dynamic",),
    **{name: (metric,) for name, metric in EXTENTS.items()},
}
#: The card's field -> its attribute.
ATTRIBUTES = {
    "major": "compute_capability_major",
    "minor": "compute_capability_minor",
    "l2_bytes": "l2_cache_size",
    "threads_per_sm": "max_threads_per_multiprocessor",
    "blocks_per_sm": "max_blocks_per_multiprocessor",
    "registers_per_sm": "max_registers_per_multiprocessor",
    "shared_per_sm": "max_shared_memory_per_multiprocessor",
    "shared_reserved_per_block": "reserved_shared_memory_per_block",
    "clock_khz": "clock_rate",
    "memory_clock_khz": "memory_clock_rate",
    "memory_bus_bits": "global_memory_bus_width",
    "memory_bytes": "total_memory",
    "fp32_to_fp64_ratio": "single_to_double_precision_perf_ratio",
}
#: Precision -> operation -> its FLOPs. Half precision and those ending in 2 work on pairs.
OPERATIONS = {
    "fp32": {"ffma": 2, "fadd": 1, "fmul": 1, "ffma2": 4, "fadd2": 2, "fmul2": 2},
    "fp64": {"dfma": 2, "dadd": 1, "dmul": 1},
    "fp16": {"hfma": 4, "hadd": 2, "hmul": 2},
}
for _operation in (name for operations in OPERATIONS.values() for name in operations):
    STEPS[_operation] = tuple(_THREAD_OPS.format(unit, _operation) for unit in ("smsp", "sm"))
    STEPS[f"{_operation}_a_cycle"] = tuple(f"{n}.per_cycle_elapsed" for n in STEPS[_operation])
STEPS |= {field: (DEVICE + attribute,) for field, attribute in ATTRIBUTES.items()}

TENSOR_OPERATIONS = re.compile(r"sm__ops_path_tensor_\w*src_(?!int)\w+\.sum")
STALL = re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio")

# The titles of the details page and of the GUI's tables, in lower case.
_LABELS = {
    "seconds": ("duration",),
    "cycles": ("elapsed cycles", "cycles"),
    "clock": ("sm frequency",),
    "active_cycles_mean": ("sm active cycles",),
    "compute_percent": ("compute (sm) throughput", "compute throughput", "compute (sm)", "sm"),
    "memory_percent": ("memory throughput", "memory"),
    "dram_percent": ("dram throughput", "sol dram", "sol fb"),
    "l1_percent": ("l1/tex cache throughput", "sol l1/tex cache", "sol tex"),
    "l2_percent": ("l2 cache throughput", "sol l2 cache", "sol l2"),
    "issue_percent": ("issue slots busy",),
    "dram_rate": ("dram bandwidth",),
    "dram_clock": ("dram frequency", "memory frequency"),
    "dram_bytes_a_cycle": ("theoretical dram bytes accessible",),
    "instructions": ("executed instructions",),
    "scheduler_instructions": ("avg. executed instructions per scheduler",),
    "lanes": ("avg. active threads per warp",),
    "lanes_on": ("avg. not predicated off threads per warp",),
    "occupancy_percent": ("achieved occupancy",),
    "occupancy_limit_percent": ("theoretical occupancy",),
    "blocks_by_threads": ("block limit warps",),
    "blocks_by_slots": ("block limit sm",),
    "blocks_by_registers": ("block limit registers",),
    "blocks_by_shared": ("block limit shared mem",),
    "waves": ("waves per sm",),
    "sms": ("# sms",),
    "grid_size": ("grid size",),
    "block_size": ("block size",),
    "registers": ("registers per thread", "# registers"),
    "static_shared": ("static shared memory per block",),
    "dynamic_shared": ("dynamic shared memory per block",),
    **{
        f"{operation}_a_cycle": (
            f"predicated-on {operation} thread instructions executed per cycle",
        )
        for operations in OPERATIONS.values()
        for operation in operations
    },
}
QUANTITIES = COUNTERS | STEPS
_BY_LABEL = {label: QUANTITIES[name][0] for name, labels in _LABELS.items() for label in labels}
_BY_LABEL["device name"] = CARD_NAME
_KNOWN = {metric for names in QUANTITIES.values() for metric in names} - {SHORTEST, LONGEST}
_FIRST_WORDS = {label.split()[0] for label in _BY_LABEL}
_NAME_AFTER_LABEL = re.compile(r".* \((\w+__[\w.]+)\)")


def may_begin(word: str) -> bool:
    """Whether the name or label of a metric that gpuwhy reads may begin with this word."""
    return "_" in word or word.lower() in _FIRST_WORDS


def is_percent(metric: str) -> bool:
    return "pct" in metric


@lru_cache(maxsize=2**15)
def metric_of(title: str, unit: str) -> str | None:
    """The metric that has this name or label, if it is one that gpuwhy reads."""
    title = " ".join(title.lower().split()).removesuffix(" [%]")
    if named := _NAME_AFTER_LABEL.fullmatch(title):
        title = named[1]
    if title in _KNOWN or title == CARD_NAME:
        return title
    if TENSOR_OPERATIONS.fullmatch(title) or STALL.fullmatch(title):
        return title
    if title == "memory throughput" and "/" in unit:  # One label, in two sections.
        return STEPS["dram_rate"][0]
    metric = _BY_LABEL.get(title)
    return metric if metric and is_percent(metric) == (unit.strip() == "%") else None
