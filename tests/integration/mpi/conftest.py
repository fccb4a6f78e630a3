import pytest
from support import mpis


@pytest.fixture(params=mpis.ALL, ids=lambda mpi: mpi.name)
def mpi(request):
    if not request.param.tool("mpicc").exists():
        pytest.skip(f"{request.param.name} comes from conda-forge, which needs micromamba")
    return request.param
