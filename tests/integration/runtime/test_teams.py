import pytest
from jobs import SCENARIOS, run_local
from support.cluster import Cluster


@pytest.mark.parametrize("layout", ["aaa", "abab", "abc"])
@pytest.mark.parametrize(
    "scenario",
    [
        "unreceived-data",
        "independent-teams",
        "outlive-a-failed-team",
        "mismatch-ahead",
        "destroy-while-returning",
    ],
)
def test_scenario_ends_well(layout, scenario):
    assert run_local(layout, SCENARIOS, scenario).stdout == ""


@pytest.mark.parametrize("layout", ["aa", "aab"])
@pytest.mark.heavy
def test_ten_thousand_teams_take_no_thread_and_no_descriptor(layout):
    assert run_local(layout, SCENARIOS, "many-teams").stdout == ""


def test_a_failed_team_costs_another_none_of_its_last_data():
    with Cluster("--hosts", 2, "--rate", "2mbit") as cluster:
        cluster.run(["srun", "-N2", "--coll-topo", SCENARIOS, "send-last-after-failure"])
