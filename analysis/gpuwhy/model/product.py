"""The time model of one of cuBLAS's products, from its sizes alone."""

from functools import cached_property

from gpuwhy.hardware.ceilings import CardCeilings
from gpuwhy.hardware.tensor_cores import ELEMENT_BYTES, Type, Unit
from gpuwhy.model.demands import OVERLAP, Demands, Resource, busiest_roof, combined
from gpuwhy.model.tensor_work import best_unit, tuned_seconds
from gpuwhy.model.time_model import TimeModel
from gpuwhy.model.totals import BusyTimes
from gpuwhy.profile.format import Card, Kernel, Product

#: By cuBLAS's names. Complex types are left out.
TYPES: dict[str, Type] = {
    "R_64F": "fp64", "R_32F": "tf32", "R_16F": "f16", "R_16BF": "f16", "R_8F_E4M3": "fp8",
    "R_8F_E5M2": "fp8", "R_8I": "int8",
}  # fmt: skip
_IN_FP32 = ("COMPUTE_32F", "COMPUTE_32F_PEDANTIC")
# cuBLAS's best products reach this share of the tensor cores' ceiling.
_EFFICIENCY = 0.9
_MIN_SIDE = 32
# Below this share of its nearest limit, the sizes do not tell what bounds it.
_MIN_BOUNDING = 0.5


class ProductModel(TimeModel[BusyTimes]):
    def __init__(
        self, kernel: Kernel, product: Product, card: Card, ceilings: CardCeilings
    ) -> None:
        self.product, self.ceilings, self.type = product, ceilings, TYPES[product.a.type]
        self._card = card
        self.seconds, self.floor_seconds = kernel.typical_seconds, ceilings.kernel_floor_seconds
        self.results = product.result.rows * product.result.columns * product.batch
        self.flops = 2.0 * self.results * product.depth
        #: Whether it runs in FP32. A setting outside the call can allow TF32, which its speed
        #: shows.
        self.is_on_lanes = (
            self.type == "tf32"
            and product.compute in _IN_FP32
            and self.flops <= ceilings.fp32_flops * self.seconds
        )
        waiting = max(1 - combined(self.utilisation) ** OVERLAP, 0) ** (1 / OVERLAP)
        self.workload = BusyTimes(self._needs, waiting * self.seconds)

    def _traffic(self, type: Type) -> Demands:
        """The time to move each matrix once."""
        matrices = (self.product.a, self.product.b, self.product.result)
        elements = self.product.batch * sum(matrix.rows * matrix.columns for matrix in matrices)
        if (moved := elements * ELEMENT_BYTES[type]) <= self._card.l2_bytes:
            return {"l2": moved / self.ceilings.l2_read}
        return {"dram": moved / self.ceilings.dram_read}

    @cached_property
    def _needs(self) -> Demands:
        needs = self._traffic(self.type)
        if self.is_on_lanes:
            needs["fp32"] = self.flops / self.ceilings.fp32_flops
        elif unit := best_unit(self.type, self.ceilings):
            needs["tensor"] = self.flops / getattr(self.ceilings, unit.ceiling)
        return {unit: min(seconds, self.seconds) for unit, seconds in needs.items()}

    @property
    def is_wide(self) -> bool:
        """Whether the result could fill a tensor instruction's tile in both directions."""
        return min(self.product.result.rows, self.product.result.columns) >= _MIN_SIDE

    def tuned(self, unit: Unit) -> BusyTimes:
        """The workload of cuBLAS's best kernel for these sizes with this unit."""
        tensor = tuned_seconds(self.flops / _EFFICIENCY, unit, self.ceilings)
        return BusyTimes(self._traffic(unit.type) | {"tensor": tensor}, 0)

    def demands_of(self, workload: BusyTimes) -> Demands:
        return workload.busy | {"latency": workload.waiting}

    @property
    def demands(self) -> Demands:
        return self._needs

    @property
    def utilisation(self) -> dict[Resource, float]:
        return {unit: seconds / self.seconds for unit, seconds in self._needs.items()}

    @property
    def roof(self) -> tuple[Resource, float]:
        nearest = busiest_roof(self._needs)
        return nearest, self.utilisation[nearest]

    @property
    def bound(self) -> Resource | None:
        nearest, share = self.roof
        return "launch" if self.is_short else nearest if share >= _MIN_BOUNDING else None

    @property
    def achieved_occupancy(self) -> None:
        return None
