"""What coll-topo report makes of a file."""

import copy
import json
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
