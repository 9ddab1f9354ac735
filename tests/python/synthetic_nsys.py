"""Synthetic exports of Nsight Systems. Nothing here was measured. Times are in nanoseconds."""

import sqlite3
from collections import defaultdict
from contextlib import closing

PID = 2**48 + (77 << 24)
T4 = {"id": 0, "name": "Tesla T4", "smCount": 40, "computeMajor": 7, "computeMinor": 5}


class SyntheticExport:
    def __init__(self, card=T4):
        self.tables, self.strings = defaultdict(list), {}
        self.now, self.gpu_done, self.pid, self.device, self._calls = 10**6, 0, PID, 0, 0
        self.tables["TARGET_INFO_GPU"] += [card] if card else []

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def call(self, name, length=4000):
        self._calls += 1
        row = {"start": self.now, "end": self.now + length, "globalTid": self.pid + 5}
        row |= {"correlationId": self._calls, "nameId": self.string(f"{name}_v3020")}
        self.tables["CUPTI_ACTIVITY_KIND_RUNTIME"].append(row)
        self.now += length + 500

    def work(self, table, length, **more):
        start = max(self.now, self.gpu_done + 1000)
        self.gpu_done = start + length
        row = {"start": start, "end": self.gpu_done, "globalPid": self.pid, "streamId": 7}
        row |= {"deviceId": self.device, "correlationId": self._calls, **more}
        self.tables[f"CUPTI_ACTIVITY_KIND_{table}"].append(row)

    def launch(self, name, length):
        self.call("cudaLaunchKernel")
        shape = {"gridX": 4096, "gridY": 1, "gridZ": 1, "blockX": 256, "blockY": 1, "blockZ": 1}
        self.work("KERNEL", length, demangledName=self.string(name), **shape)

    def sync(self):
        self.call("cudaDeviceSynchronize", max(self.gpu_done - self.now, 0) + 3000)

    def range(self, text, start, payload=None):
        row = {"start": start, "end": self.now, "eventType": 59, "globalTid": self.pid + 5}
        self.tables["NVTX_EVENTS"].append(row | {"text": text, "binaryData": payload})

    def loop(self, steps=20, host=0):
        for step in range(steps):
            start = self.now
            self.now += host
            self.launch("advance(float *)", 10**6)
            self.sync()
            self.range(f"step {step}", start)
        return self

    def save(self, path):
        strings = [{"id": id, "value": text} for text, id in self.strings.items()]
        with closing(sqlite3.connect(path)) as file, file:
            for table, rows in {**self.tables, "StringIds": strings}.items():
                if rows:
                    file.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
                    marks = ", ".join(f":{name}" for name in rows[0])
                    file.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return path
