"""Real Slurm must accept the exported topology.conf, and `check` must read Slurm's own view."""

import json
import os
from pathlib import Path

from support.cluster import Cluster
from support.machines import Fabric


def test_export_round_trip_through_slurm(topo):
    fabric = Fabric(hosts=1)
    sweep = topo.save(fabric)
    conf = topo.save(topo.run("show", "--topology-conf", sweep).stdout)
    plugin = next(Path(os.environ["CT_PREFIX"]).glob("**/spank_coll_topo.so"))
    with Cluster("--hosts", 4, "--rate", "none", "--topology", conf, "--plugin", plugin) as cluster:
        seen = topo.show(cluster.run("scontrol show topology").stdout)
        assert seen["hosts"] == topo.show(sweep)["hosts"]
        healthy = cluster.run(["coll-topo", "check", "--cluster", sweep]).stdout
        assert healthy == "The plugin is loaded on 4 nodes.\nNo faults found.\n"
        for rail in (0, 1):
            fabric.move(f"n2 mlx5_{rail}", f"leaf0-{rail}")
        found = cluster.run(
            ["coll-topo", "check", "--cluster", "--json", topo.save(fabric)], check=False
        )
        assert [(f["kind"], f["subject"]) for f in json.loads(found.stdout)["findings"]] == [
            ("slurm-disagrees", "n2")
        ]


def test_policy_is_validated_and_its_fabric_checked(topo):
    fabric = Fabric()
    fabric.cut("n5 mlx5_1")
    policy = topo.save(json.dumps({"version": 1, "fabric": str(topo.save(fabric))}))
    assert topo.run("check", "--policy", policy, status=1).stdout.startswith("n5: has no port")
    policy = topo.save('{"version": 1,\n"fabrik": "x"}', "policy.json")
    assert "policy.json:2: " in topo.run("check", "--policy", policy, status=1).stdout
