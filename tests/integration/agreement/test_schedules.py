"""A failure names its seed. `simulate SEED 1 RANKS` replays and traces it."""

import os
import subprocess

import pytest

SIMULATE = os.environ["CT_BUILD"] + "/tests/integration/agreement/simulate"
SCHEDULES = int(os.environ.get("CT_SCHEDULES", 20000))


def simulate(*numbers):
    result = subprocess.run(
        [SIMULATE, *map(str, numbers)], capture_output=True, text=True, timeout=1800
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("ranks, share", [(64, 1), (300, 400), (4096, 10000)])
def test_no_schedule_breaks_a_property(ranks, share):
    totals = simulate(0, SCHEDULES // share, ranks)
    assert totals.startswith(f"{SCHEDULES // share} schedules")
    print(f"{ranks} ranks: {totals}")


def test_a_seed_replays():
    traces = [simulate(seed, 1) for seed in range(20)]
    assert traces == [simulate(seed, 1) for seed in range(20)]
    assert len(set(traces)) == 20
