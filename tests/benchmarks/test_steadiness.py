import os
import subprocess
import sys

import pytest


@pytest.mark.benchmark(group="the default matrix under load")
def test_twenty_runs_under_load_agree(benchmark, folder):
    seen = set()

    def run():
        ran = folder.run()
        assert ran.code == 0, ran.err
        facts = ("id", "verdict", "signature", "metrics")
        seen.add(repr([[cell[fact] for fact in facts] for cell in ran.cells.values()]))

    spin = [sys.executable, "-c", "while True: pass"]
    load = [subprocess.Popen(spin) for _ in range(max(os.cpu_count() // 2, 1))]
    try:
        benchmark.pedantic(run, rounds=20)
    finally:
        for process in load:
            process.kill()
            process.wait()
    assert len(seen) == 1
