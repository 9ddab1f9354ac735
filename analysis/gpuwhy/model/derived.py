"""The model of a launch that was only timed, with its counts derived from the machine code.

The measured time is the check on all of it. Counts that need more time than the launch took are
thrown away; and where data decides part of the work, the time that is left over is laid to the
data, and no fix gets the credit for it.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from gpuwhy.model import estimates
from gpuwhy.model.code import Op, executions, launch_of
from gpuwhy.model.demands import combined
from gpuwhy.model.emulation import Emulation, Uncertainty, emulate
from gpuwhy.model.kernel import Gain, KernelModel
from gpuwhy.model.workload import Workload
from gpuwhy.profile.format import Card, Ceilings, Code, Kernel

#: Data decides the work when it decides this share of the instructions, or of the accesses.
MIN_SHARE = 0.15
#: The modelled time over the measured: beyond this, the counts are wrong.
MAX_MODELLED = 1.6
# Atomics that take this many times as long as scattered ones would are queueing.
_QUEUEING = 8
# An opcode that is not known may cost anything, so the range of a gain grows by this.
_UNKNOWN_OPCODE = 1.5


class NotDerived(Exception):
    """Its text says why, of the kernel."""


def _are_uncertain(emulated: Emulation, ops: Iterable[Op], doubt: Uncertainty) -> bool:
    among = list(ops)
    doubted = executions(op for op in among if emulated.is_uncertain(op, doubt))
    return doubted >= MIN_SHARE * max(executions(among), 1)


class DerivedModel(KernelModel):
    def __init__(self, kernel: Kernel, emulated: Emulation, card: Card, ceilings: Ceilings) -> None:
        super().__init__(kernel, emulated.code, card, ceilings)
        self.emulation, self.code, self.counters = emulated, emulated.code, kernel.counters
        ran = emulated.code.ran
        self.data_decides_paths = _are_uncertain(emulated, ran, Uncertainty.REACH)
        self.data_decides_global = _are_uncertain(
            emulated, (op for op in ran if op.is_global), Uncertainty.ADDRESS
        )
        self.data_decides_shared = _are_uncertain(
            emulated, (op for op in ran if op.is_shared), Uncertainty.ADDRESS
        )
        atomics = (op for op in ran if op.access == "atomic" and op.is_global)
        queueing = self.demands["atomics"] >= self.seconds / 2
        self.data_decides_atomics = (
            _are_uncertain(emulated, atomics, Uncertainty.ADDRESS) and not queueing
        )
        #: Its blocks, or its loops' turns, differ too much for the sample to be sure.
        self.is_uneven = _are_uncertain(emulated, ran, Uncertainty.SAMPLING)
        self.is_partial = (
            self.data_decides_paths
            or self.data_decides_global
            or self.data_decides_shared
            or self.is_uneven
            or any(op.target is None and op.opcode == "CALL" for op in ran)
        )

    @property
    def unexplained_seconds(self) -> float:
        return max(self.seconds - combined(self.demands), 0)

    @property
    def knows_bound(self) -> bool:
        """Whether the derived counts account for the time, with no guess at traffic or paths."""
        guessed = self.data_decides_paths or self.data_decides_global
        return self.is_short or not (guessed or self.unexplained_seconds > self.seconds / 2)

    def gain(self, after: Workload, before: Workload | None = None) -> Gain:
        gain = super().gain(after, before)
        if any(op.is_unknown for op in self.code.ran):
            gain = Gain(
                gain.speedup, max(gain.low / _UNKNOWN_OPCODE, 1), gain.high * _UNKNOWN_OPCODE
            )
        if not self.is_partial:
            return gain

        def seconds(load: Workload) -> float:
            # Whatever that work is, more multiprocessors would share it.
            left = self.unexplained_seconds * min(self.workload.balance / load.balance, 1)
            return combined(self.demands_of(load)) + left

        sure = max(seconds(before or self.workload) / seconds(after), 1)
        return Gain(min(sure, gain.speedup), min(sure, gain.low), gain.high)


def _queueing_atomics(model: DerivedModel, ceilings: Ceilings) -> dict[str, float]:
    """Where atomics are all that has unknown addresses, the time shows whether they queue."""
    unknown = [op for op in model.code.ran if model.emulation.is_uncertain(op, Uncertainty.ADDRESS)]
    updates = sum(op.lanes_on for op in unknown)
    if model.data_decides_paths or not all(
        op.is_global and op.access == "atomic" for op in unknown
    ):
        return {}
    left, in_one_queue = model.unexplained_seconds, updates / ceilings.atomics_one_address
    scattered = updates / ceilings.atomics_spread
    if not max(model.seconds / 2, _QUEUEING * scattered) < left <= in_one_queue:
        return {}
    return estimates.atomic_counters(1, in_one_queue / model.seconds)


def derive(kernel: Kernel, code: Code, card: Card, ceilings: Ceilings) -> DerivedModel:
    """Any counters that were measured are used in place of their estimates."""
    if code.debug:
        raise NotDerived("is a debug build")
    emulated = emulate(code, launch_of(kernel, code, card))
    if emulated is None or not emulated.code.executed:
        raise NotDerived("could not be followed to its end")
    if any(
        op.opcode.endswith("GMMA") or (op.is_unknown and "[" in op.text) for op in emulated.code.ran
    ):
        raise NotDerived("moves its data by instructions that cannot be followed")

    def model_with(counters: dict[str, float]) -> DerivedModel:
        return DerivedModel(
            replace(kernel, counters=counters | kernel.counters), emulated, card, ceilings
        )

    model = model_with(estimates.counters(emulated, kernel, card, ceilings))
    if queueing := _queueing_atomics(model, ceilings):
        model = model_with(model.counters | queueing)
    if combined(model.demands) > MAX_MODELLED * model.seconds and not model.is_short:
        raise NotDerived("ran faster than its code suggests, so its data must spare it much work")
    return model
