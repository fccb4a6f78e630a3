"""The instance topology of AWS and Google Cloud. Odd instances share a leaf; even ones too."""

import json

import pytest

IDS = range(1, 5)


def aws(ids=IDS, **extra):
    rows = [{"InstanceId": f"i-0{i}", "NetworkNodes": ["top", "mid", f"low{i % 2}"]} for i in ids]
    return json.dumps({"Instances": rows} | extra, indent=1) + "\n"


NAMES = {
    "table": "".join(f"i-0{i}\tn{i}\n" for i in IDS),
    "csv": "instance,host\n" + "".join(f'"i-0{i}","n{i}"\n' for i in IDS),
    "comments": "# rack 1\n" + "".join(f"i-0{i} n{i}  # not i-09\n" for i in IDS),
    "pdsh": "".join(f"n{i}: i-0{i}\n" for i in IDS),
    "scontrol": "NodeName=login CPUTot=4\n   Comment=none\n\n"
    + "".join(f"NodeName=n{i} Arch=x86_64\n   InstanceId=i-0{i} InstanceType=p5\n\n" for i in IDS),
    "describe-instances": json.dumps(
        {
            "Reservations": [
                {"Instances": [{"InstanceId": f"i-0{i}", "PrivateDnsName": f"n{i}"}]} for i in IDS
            ]
        }
    ),
}


def test_without_names_hosts_go_by_their_instances(topo):
    assert topo.order(aws()) == "i-01 i-03 i-02 i-04"


@pytest.mark.parametrize("names", NAMES)
def test_instances_get_their_host_names(topo, names):
    assert topo.order(aws(), NAMES[names]) == topo.order(NAMES[names], aws()) == "n1 n3 n2 n4"
    assert topo.order(json.dumps(topo.show(aws(), NAMES[names]))) == "n1 n3 n2 n4"


@pytest.mark.parametrize(
    "names, line", [("i-01 n1\ni-02 n 2\n", 2), ("i-01 n1\ni-02\n", 2), ("i-01,n1,p5\n", 1)]
)
def test_a_line_that_is_no_pair_is_named(topo, names, line):
    result = topo.run("show", topo.save(aws()), topo.save(names, "names"))
    assert f"names:{line}: this line is left out" in result.stderr


def test_pages_join_and_a_missing_one_is_named(topo):
    first, last = aws([1, 2], NextToken="more"), aws([3, 4])
    assert topo.show(first + last) == topo.show(first, last) == topo.show(aws())
    assert "not the last page" in topo.run("show", topo.save(first)).stderr
    assert topo.run("show", topo.save(first + last)).stderr == ""


@pytest.mark.parametrize(
    "status",
    [
        lambda i: {"physicalHostTopology": {"cluster": "c", "block": f"b{i % 2}", "subblock": "s"}},
        lambda i: {"physicalHost": f"/b/rack{i % 2}/host{i}"},
    ],
)
def test_google_cloud(topo, status):
    rows = [{"name": f"n{i}", "resourceStatus": status(i)} for i in IDS]
    stopped = {"kind": "compute#instance", "name": "stopped"}
    assert topo.order(json.dumps([stopped, *rows], indent=2)) == "n1 n3 n2 n4"
    assert topo.order("\n".join(map(json.dumps, rows))) == "n1 n3 n2 n4"
    names = "".join(f"NodeName=gpu{i} InstanceId=n{i}\n" for i in IDS)
    assert topo.order(json.dumps({"items": rows}), names) == "gpu1 gpu3 gpu2 gpu4"


@pytest.mark.parametrize(
    "rows, message",
    [
        ([{"NetworkNodes": ["a"]}], 'bad:1: instance 1: "InstanceId" is missing'),
        ([{"InstanceId": "i-1", "NetworkNodes": list("abcdefghi")}], "at most 8"),
        ([{"InstanceId": "i-1", "NetworkNodes": None}], "only for running instances"),
    ],
)
def test_refusal(topo, rows, message):
    assert message in topo.refusal(json.dumps({"Instances": rows}))
