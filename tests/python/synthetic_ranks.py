"""Synthetic traces of the ranks of a job, in torch.profiler's format. Times are in us."""

import random

from synthetic_kineto import SyntheticKineto

import gpuwhy
from gpuwhy.diagnosis.ranks import diagnose_ranks

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
ELEMENTS = 25_000_000


class SimulatedJob:
    """In a step each rank works on the host, computes, and joins an all-reduce. It then waits for
    its card. Each rank's clock has an offset of its own."""

    def __init__(self, ranks=4, world_size=None, transfer=300):
        self._chance, self._transfer = random.Random(1), transfer
        job = {"world_size": world_size or ranks}
        self.traces = [SyntheticKineto(distributedInfo={"rank": n, **job}) for n in range(ranks)]
        self._start = self.traces[0].now

    def _launch(self, trace, name, length, line):
        with trace.python(f"/home/me/train.py({line}): step"):
            trace.work(name, length, trace.call("cudaLaunchKernel"))

    def exchange(self, name="allreduce", kernel=NCCL, among=None, blocks=True):
        """With `blocks`, each card's next kernel waits for it."""
        traces, calls = among or self.traces, []
        for trace in traces:
            with trace.python("/home/me/train.py(30): step"):
                calls.append(trace.call("cudaLaunchKernel"))
        starts = [max(trace.now, trace.gpu_done + 1) for trace in traces]
        end = max(starts) + self._transfer
        args = {"Collective name": name, "In msg nelems": ELEMENTS, "Out msg nelems": ELEMENTS}
        args |= {"dtype": "Float", "Group size": len(traces), "device": 0, "stream": 20}
        for trace, start, call in zip(traces, starts, calls, strict=True):
            own_end = end + self._chance.uniform(0, 5)
            trace.add(
                "kernel", kernel, start, own_end - start, args | {"correlation": call}, tid=20
            )
            trace.gpu_done = own_end if blocks else trace.gpu_done

    def sync(self):
        for trace in self.traces:
            trace.call("cudaDeviceSynchronize", max(trace.gpu_done - trace.now, 0) + 4)

    def train(self, steps=20, compute=lambda *_: 10_000, host=lambda *_: 20, hidden=False):
        """`compute` and `host` give a time for a rank and a step."""
        for step in range(steps):
            for rank, trace in enumerate(self.traces):
                with trace.python("/home/me/train.py(10): load"):
                    trace.now += host(rank, step) + self._chance.uniform(0, 400)
                self._launch(trace, "forward", compute(rank, step) / 2, 20)
            if hidden:
                self.exchange(blocks=False)
            for rank, trace in enumerate(self.traces):
                self._launch(trace, "backward", compute(rank, step) / 2, 21)
            if not hidden:
                self.exchange()
            self.sync()
        return self

    def pipeline(self, steps=20):
        """Two stages pass one batch forward and back."""
        for _ in range(steps):
            for trace in self.traces:
                self._launch(trace, "stage", 10_000 + self._chance.uniform(0, 300), 20)
                self.exchange("send", "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)")
            self.sync()
        return self

    @property
    def seconds(self):
        return 1e-6 * (self.traces[0].now - self._start)

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        for rank, trace in enumerate(self.traces):
            moved = SyntheticKineto(**trace.header)
            moved.events = [e | {"ts": e["ts"] + 3.7e6 * rank} for e in trace.events]
            # The profiler of each rank starts a little before its first step.
            moved.add("cuda_runtime", "cudaDeviceSynchronize", self._start + 3.6e6 * rank - 10, 5)
            moved.save(folder / f"worker{rank}.json")
        return folder

    def diagnose(self, folder, given=None):
        files = sorted(self.save(folder).iterdir())
        profiles = {n: gpuwhy.load_profile(files[n]) for n in given or range(len(files))}
        return diagnose_ranks(profiles.values(), profiles.__getitem__)
