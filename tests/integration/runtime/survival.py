"""Plans faults for the survivor program, and reads what it prints."""


def draw_kills(chance, size):
    """Maps some ranks to their arguments. Only a first death leads anyone into a shrink."""
    victims = chance.sample(range(size), chance.randint(1, size - 1))
    calls = [chance.choice(["join", "split", "split", "sum"])]
    calls += chance.choices(["join", "split", "sum", "shrink"], [1, 1, 1, 6], k=len(victims) - 1)
    return {
        rank: f"{rank}:{call}:{int(10 ** chance.uniform(1, 4.3))}:9"
        for rank, call in zip(victims, calls, strict=True)
    }


def events(output, name):
    """The time and the other words of each such line."""
    rows = [line.split() for line in output.splitlines() if line.startswith(name + " ")]
    return [(float(row[1]), *row[2:]) for row in rows]


def check_survival(output, size, lost, job=None):
    """The program itself checks its sums, that all agree, and that no descriptor is left open."""
    members = sum(1 << rank for rank in range(size) if rank not in lost)
    done = [int(mask) for _, mask in events(output, "done")]
    assert done == [members] * (size - len(lost)), f"{job}\n{output}"
    assert "\nline " not in "\n" + output, f"{job}\n{output}"
