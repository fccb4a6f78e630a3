"""Plans faults for the survivor program, and reads what it prints."""

import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

SEED = os.environ.get("CT_SOAK_SEED", "")
DELAYS = [0.01, 0.1, 0.5, 1, 2]  # seconds


def draw_moment(chance, call, longest):
    """By the clock, or just after any one message of a join or a shrink, whatever the load."""
    if call in ("join", "shrink") and chance.random() < 0.6:
        return f"{call}+{chance.randint(1, 70)}:{int(10 ** chance.uniform(0, 3))}"
    # Before its first word to the launcher, a rank that dies is only late.
    start = "join+1" if call == "join" else call
    return f"{start}:{int(10 * (longest * 1e5) ** chance.random())}"


def draw_kills(chance, size, longest=0.02):
    """Maps some ranks to their arguments. Only a first death leads anyone into a shrink."""
    victims = chance.sample(range(size), chance.randint(1, size - 1))
    calls = [chance.choice(["join", "split", "split", "sum", "sum"])]
    calls += chance.choices(["join", "split", "sum", "shrink"], [1, 1, 1, 6], k=len(victims) - 1)
    return {
        rank: f"{rank}:{draw_moment(chance, call, longest)}"
        for rank, call in zip(victims, calls, strict=True)
    }


def draw_arguments(chance, size, kills):
    """Some sums are so large that RDMA moves them in place, and a dead rank may hold a buffer."""
    count = chance.choices([1, 1 << 14, 1 << 18], [1, 2, 1])[0]
    return [f"{size - len(kills)}x{count}", *kills.values()]


def events(output, name):
    """The time and the other words of each such line."""
    rows = [line.split() for line in output.splitlines() if line.startswith(name + " ")]
    return [(float(row[1]), *row[2:]) for row in rows]


def check_survival(output, size, lost, job=None):
    """The program itself checks its sums, that all agree, and that it leaves nothing behind."""
    members = sum(1 << rank for rank in range(size) if rank not in lost)
    done = [int(mask) for _, mask in events(output, "done")]
    assert done == [members] * (size - len(lost)), f"{job}\n{output}"
    assert not re.search(r"^line \d+: ", output, re.M), f"{job}\n{output}"


def naming_delays(output):
    """For each death, how long until the last rank on the same clock was told. None is before."""
    deaths = {rank: when for when, rank in events(output, "doomed")}
    delays = {}
    for when, rank in events(output, "missed"):
        if rank in deaths:
            assert when >= deaths[rank], f"rank {rank} is blamed while it lives:\n{output}"
            delays[rank] = max(delays.get(rank, 0), when - deaths[rank])
    return list(delays.values())


@dataclass
class Outcome:
    counts: Counter = field(default_factory=Counter)
    delays: list = field(default_factory=list)
    longest: Counter = field(default_factory=Counter)  # seconds, of other things
    slowest: tuple = (0, "")  # the longest delay, and what its job printed

    def __iadd__(self, other):
        self.counts += other.counts
        self.delays += other.delays
        self.longest |= other.longest
        self.slowest = max(self.slowest, other.slowest)
        return self

    def __str__(self):
        text = ", ".join(f"{count} {name}" for name, count in sorted(self.counts.items()))
        text += "".join(f"; {name} at most {most:.2f} s" for name, most in self.longest.items())
        if not self.delays:
            return text
        within = [f"{sum(delay <= most for delay in self.delays)} in {most} s" for most in DELAYS]
        worst = f"the last in {max(self.delays):.2f} s"
        return f"{text}; of {len(self.delays)} timed, named: {', '.join(within)}, {worst}"


def judge_kills(outputs, size, kills, job):
    """`outputs` has a text for each clock."""
    output = "".join(outputs)
    check_survival(output, size, kills, job)
    missed = {int(rank) for _, rank in events(output, "missed")}
    assert missed == set(kills), f"{job}\n{output}"
    calls = Counter("in " + re.split("[:+]", kill)[1] for kill in kills.values())
    delays = [delay for text in outputs for delay in naming_delays(text)]
    slowest = max(delays, default=0), f"{job}\n{output}"
    return Outcome(calls + Counter(faults=len(kills), jobs=1), delays, slowest=slowest)


def soak(name, faults, run_job, at_once=4):
    """Runs jobs until they have had so many faults. `run_job` draws one by its only argument."""

    def run_share(share):
        outcome = Outcome()
        while outcome.counts["faults"] < faults / at_once:
            outcome += run_job(random.Random(f"{SEED} {name} {share} {outcome.counts['jobs']}"))
        return outcome

    total = Outcome()
    with ThreadPoolExecutor(at_once) as pool:
        for outcome in pool.map(run_share, range(at_once)):
            total += outcome
    print(f"\n{name}: {total}")
    return total
