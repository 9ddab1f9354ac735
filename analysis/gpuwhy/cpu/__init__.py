"""The comparison with the CPU.

`bench` compares a case of the bench with its CPU baselines over a range of sizes, and `program`
compares one run of a whole program with one CPU time. Both decide who wins, and how many repeats
make up for a fixed cost, with `payback`.
"""
