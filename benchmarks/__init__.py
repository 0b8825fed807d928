"""Speed, as ratios within one run on the Slurm testbed. docs/performance.md has the method."""

import statistics
import time


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, times):
    return statistics.median(timed(work) for _ in range(times))


def report(what, measured, target=""):
    print(f"| {what} | {measured} | {target} |", flush=True)
