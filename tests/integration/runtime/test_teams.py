import pytest
from jobs import SCENARIOS, run_local


@pytest.mark.parametrize("layout", ["aaa", "abab", "abc"])
@pytest.mark.parametrize(
    "scenario",
    ["independent-teams", "outlive-a-failed-team", "mismatch-ahead", "destroy-while-returning"],
)
def test_scenario_ends_well(layout, scenario):
    assert run_local(layout, SCENARIOS, scenario).stdout == ""


@pytest.mark.parametrize("layout", ["aa", "aab"])
def test_ten_thousand_teams_take_no_thread_and_no_descriptor(layout):
    assert run_local(layout, SCENARIOS, "many-teams").stdout == ""
