import pytest
from guests import Guests, await_true
from integration.ofi.providers import NEWER
from ranks import Ranks
from test_soft_roce import (
    ONE_EACH,
    check_survivors_of_a_kill,
    matrix,
    packets_lost,
    run_counting_packets,
)

# The sizes keep rxm's completion queue within what Soft-RoCE allows.
PROVIDER = (
    "env FI_PROVIDER='verbs;ofi_rxm' FI_OFI_RXM_USE_SRX=1 FI_UNIVERSE_SIZE=8"
    " FI_OFI_RXM_MSG_RX_SIZE=128"
)
LIBRARIES = {"1.17": PROVIDER, "2": f"{PROVIDER} LD_LIBRARY_PATH={NEWER}"}
OFI = {
    name: {"prefixes": dict.fromkeys(range(3), prefix), "TRANSPORT": "ofi"}
    for name, prefix in LIBRARIES.items()
}


def over(transports):
    return pytest.mark.parametrize("options", transports.values(), ids=transports)


@pytest.fixture(scope="module")
def guests():
    with Guests() as booted:
        yield booted


@over(OFI)
def test_every_operation_on_both_rails(guests, options):
    output, packets = run_counting_packets(guests, ONE_EACH, matrix(120), **options)
    assert "coll-topo:" not in output
    assert min(packets) > 100


@over(OFI)
def test_survivors_name_a_killed_rank_and_carry_on(guests, options):
    check_survivors_of_a_kill(guests, matrix(10**6, flags="-k"), **options)


@over(OFI | {"verbs": {"TRANSPORT": "verbs", "IB_TIMEOUT": 17}})
def test_a_rail_that_comes_back_is_used_again(guests, options):
    with Ranks(guests, ONE_EACH, matrix(10**6, 1 << 20), **options) as ranks:
        ranks.await_ready()
        with packets_lost(guests.n2, "rail1"):
            await_true(lambda: "lost rxe1" in ranks.output, 60, lambda: ranks.output)
        await_true(lambda: "has rxe1" in ranks.output, 120, lambda: ranks.output)
        before = guests.n1.packets_sent()[1]
        await_true(lambda: guests.n1.packets_sent()[1] > before + 500, 120, lambda: ranks.output)
        assert not any(job.ended for job in ranks.jobs), ranks.output
        assert "lost rxe0" not in ranks.output
