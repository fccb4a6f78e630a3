"""What coll-topo report makes of a file."""

import copy
import json
import os
import re
from xml.etree import ElementTree

import pytest
from commands import diagnosis_of, launch, run
from prometheus_client.parser import text_string_to_metric_families

ODD_HOST = 'n<1>&"\\'


@pytest.fixture(scope="module")
def recorded(job, tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "report.json"
    launch(3, job, "-n", 12, "-l", 2, env={"COLL_TOPO_REPORT": path})
    report = json.loads(path.read_text())
    link = {"rail": 1, "nic": "ib0", "peer_host": "x", "bytes": 10**9, "busy_seconds": 2}
    report["ranks"][2] |= {"host": ODD_HOST, "links": [link]}
    return report


@pytest.fixture
def path(recorded, tmp_path):
    path = tmp_path / "report.json"
    path.write_text(json.dumps(recorded, indent=1))
    return path


def test_plain_words(path):
    words = " ".join(run("coll-topo", "report", path).stdout.split())
    assert f"1. rank 2 ({ODD_HOST}) is late, and cost the job" in words
    assert "500 MB/s" in words


def test_the_heat_map_is_reddest_for_the_straggler(path):
    svg = ElementTree.fromstring(run("coll-topo", "report", path, "--svg", "-").stdout)
    green = {}
    for cell in svg.iterfind(".//{*}rect[{*}title]"):
        rank, _, tip = cell.findtext("{*}title").partition(":")
        if tip:
            green[rank] = green.get(rank, 0) + int(cell.get("fill")[3:5], 16)
    assert len(green) == 3 and min(green, key=green.get) == "rank 2"
    assert f"rank 2 ({ODD_HOST})" in "".join(svg.itertext())


def test_prometheus_reads_the_metrics(path, tmp_path):
    run("coll-topo", "report", path, "--prometheus", tmp_path / "job.prom")
    families = text_string_to_metric_families((tmp_path / "job.prom").read_text())
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["coll_topo_straggler_cost_seconds"].labels["host"] == ODD_HOST
    assert samples["coll_topo_operation_seconds_count"].value == 12
    assert samples["coll_topo_nic_sent_bytes_total"].value == 10**9


def test_a_file_saved_on_windows_reads_the_same(path):
    expected = diagnosis_of(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert diagnosis_of(path) == expected


@pytest.mark.parametrize(
    "place, value, message",
    [
        (["version"], 2, "needs a newer coll-topo"),
        (["ranks"], 3, "not a report"),
        (["ranks", 1, "rank"], 0, "ranks[1]: rank 0 is listed twice"),
        (["ranks", 2, "links", 0, "rail"], 16, 'ranks[2]: links[0]: "rail" must be'),
        (["ranks", 0, "timelines", 0, "stride"], 3, "power of two"),
        (["ranks", 0, "timelines", 0, "marks", 5], [0, 0], "rising pairs"),
        (["ranks", 0, "operations", 0, "calls"], 0, '"calls" must be'),
    ],
)
def test_a_damaged_file_is_explained(recorded, path, place, value, message):
    part = report = copy.deepcopy(recorded)
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    path.write_text(json.dumps(report))
    error = run("coll-topo", "report", path, status=1).stderr
    assert str(path) in error and message in error


def test_the_report_is_never_overwritten(path):
    before = path.read_text()
    run("coll-topo", "report", path, "--svg", path, status=2)
    assert path.read_text() == before


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: text[: len(text) // 2], ":"),
        (lambda text: text + "\nx", "end of file expected"),
        (lambda text: text.replace('"state"', '"version"'), ":3: duplicate"),
        (lambda text: "[]", ":1: '{' expected"),
    ],
)
def test_broken_json_is_refused_with_its_line(path, change, message):
    path.write_text(change(path.read_text()))
    error = run("coll-topo", "report", path, status=1).stderr
    assert re.search(rf"{path}:\d+: ", error) and message in error


def test_reading_takes_under_three_times_the_size(path):
    report = json.loads(run("coll-topo", "report", path, "--json").stdout)
    link = report["ranks"][2]["links"][0]
    with path.open("w") as out:
        out.write('{"version": 1, "state": "finished", "ranks": [')
        for rank in range(4096):
            links = [link | {"peer_host": f"n{(rank // 8 + i) % 512}"} for i in range(1, 33)]
            own = {"rank": rank, "host": f"n{rank // 8}", "leaf": rank // 256, "links": links}
            out.write("," * (rank > 0) + json.dumps(report["ranks"][0] | own))
        out.write("]}")
    peak = run("/usr/bin/time", "-f", "%M", "coll-topo", "report", path).stderr
    assert int(peak) * 1024 < 3 * path.stat().st_size


def write_jobs(folder, recorded, late_hosts, shift=3):
    for job, host in enumerate(late_hosts):
        report = copy.deepcopy(recorded) | {"job": f"{job}.0"}
        for rank, name in zip(report["ranks"], ["n1", "n2", host], strict=True):
            rank |= {"host": name, "rank": rank["rank"] + shift * job}
        (folder / f"{job}.json").write_text(json.dumps(report))


def test_many_reports_rank_the_hosts_that_are_accused_again(recorded, tmp_path):
    write_jobs(tmp_path, recorded, ["n7", "n9", "n7", "n7"])
    (tmp_path / "copy.json").write_text((tmp_path / "1.json").read_text())
    (tmp_path / "other.json").write_text("{}")
    os.mkfifo(tmp_path / "fifo.json")
    result = run("coll-topo", "report", tmp_path)
    assert "other.json: not a report" in result.stderr
    assert re.findall(r"(\d) of \d .* host (\w+)", result.stdout) == [("3", "n7"), ("1", "n9")]
    assert re.findall("scontrol.*", result.stdout) == [
        "scontrol update NodeName=n7 State=DRAIN Reason='coll-topo: late ranks in 3 jobs'"
    ]
    ranking = json.loads(run("coll-topo", "report", "--json", *tmp_path.glob("[01].json")).stdout)
    assert ranking["reports"] == 2 and not any("drain" in part for part in ranking["accused"])


def test_a_rank_that_is_always_late_drains_no_host(recorded, tmp_path):
    write_jobs(tmp_path, recorded, ["n7", "n7"], shift=0)
    output = run("coll-topo", "report", tmp_path).stdout
    assert "always rank 2" in output and "scontrol" not in output


@pytest.mark.parametrize("host", ["n1;reboot", "ALL", "n[1-9]"])
def test_no_command_is_made_of_an_odd_name(recorded, tmp_path, host):
    write_jobs(tmp_path, recorded, [host, host])
    output = run("coll-topo", "report", tmp_path).stdout
    assert "2 of 2" in output and "scontrol" not in output
