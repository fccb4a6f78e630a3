import json

import pytest
from commands import launch, run

QUICK = ["-n", 1, "-w", 1]
OPERATIONS = """allreduce reduce broadcast barrier reduce_scatter reduce_scatterv allgather gather
    scatter alltoall alltoallv sendrecv""".split()


def results(ranks, *words):
    return json.loads(launch(ranks, "coll-topo", "bench", "--json", *QUICK, *words).stdout)[
        "results"
    ]


@pytest.mark.parametrize("ranks", [1, 5])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_operation_is_right(operation, ranks):
    rows = results(ranks, operation, "-b", 70, "-e", "300K", "-f", 64, "-r", ranks - 1)
    assert rows and all(row["wrong"] == 0 and row["seconds"] > 0 for row in rows)


@pytest.mark.parametrize(
    "type, op", [("half", "avg"), ("BFloat16", "scaled-sum"), ("int8", "prod"), ("uint64", "xor")]
)
def test_types_and_ops_in_either_spelling(type, op):
    assert [row["wrong"] for row in results(3, "-d", type, "-o", op, "-b", "9K", "-e", "9K")] == [
        0,
        0,
    ]


def test_the_table_has_the_columns_of_nccl_tests():
    words = ["all_gather", "-b", "1M", "-e", "2M", "-a", "ring", *QUICK]
    output = launch(4, "coll-topo", "bench", *words).stdout
    rows = [line.split() for line in output.splitlines() if not line.startswith("#")]
    assert [row[:5] + row[-2:] for row in rows] == [
        ["1048576", "65536", "float32", "none", "-1", "0", "ring"],
        ["2097152", "131072", "float32", "none", "-1", "0", "ring"],
    ]
    time, algbw, busbw = map(float, rows[0][5:8])
    assert algbw == pytest.approx(1048576 / time / 1e3, rel=0.06)
    assert busbw == pytest.approx(algbw * 3 / 4, rel=0.12)
    assert "# Out of bounds values : 0 OK" in output


def test_a_tuning_file_is_accepted_by_the_runtime(tmp_path):
    tuning = tmp_path / "tuning.json"
    assert "Inside a host" in launch(2, "coll-topo", "bench", "--tune", tuning).stdout
    assert "rail" not in json.loads(tuning.read_text())
    launch(2, "coll-topo", "bench", "-e", 64, *QUICK, env={"COLL_TOPO_TUNING": tuning})


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("allredcue", 2, "choose from allreduce, reduce,"),
        ("-d float8", 2, "bfloat16"),
        ("-o xor", 2, "xor does not apply to float32"),
        ("-b 1M -e 1K", 2, "more than --max-bytes"),
        ("-f 1", 2, "--factor"),
        ("-e 1X", 2, '"1X"'),
        ("-a rung", 2, "ring"),
        ("alltoall -a ring", 2, "ring cannot do alltoall"),
        ("broadcast -r 1", 2, "--root"),
        ("-e 1000G", 1, "no memory"),
        ("--sweep", 1, "two hosts"),
        ("--sweep -a ring", 1, "--sweep chooses its own messages"),
        ("--tune file -e 1M", 1, "--tune chooses its own calls"),
        ("--tune file", 1, "two ranks"),
    ],
)
def test_bad_requests_are_explained(words, status, message):
    result = run("coll-topo", "bench", *words.split(), status=status)
    assert message in result.stderr and not result.stdout
