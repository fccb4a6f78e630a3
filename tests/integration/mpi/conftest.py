import pytest
from support import mpis


def pytest_itemcollected(item):
    library = item.callspec.params.get("mpi") if hasattr(item, "callspec") else None
    if library not in (None, mpis.OPENMPI4, mpis.MPICH4):
        item.add_marker("heavy")


@pytest.fixture(params=mpis.ALL, ids=lambda mpi: mpi.name)
def mpi(request):
    if not request.param.tool("mpicc").exists():
        pytest.skip(f"{request.param.name} comes from conda-forge, which needs micromamba")
    return request.param
