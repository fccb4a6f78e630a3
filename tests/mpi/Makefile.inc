# The suites compile these programs themselves, once with each MPI library.
EXTRA_DIST += tests/lib/conda.sh tests/lib/mpis.py tests/lib/torch.sh \
	tests/adapter-speed/beside_gloo.py tests/adapter-speed/idle_runtime.c \
	tests/adapter-speed/mpi_cost.py tests/adapter-speed/mpi_timer.c \
	tests/adapter-speed/on-request tests/adapter-speed/packages tests/adapter-speed/suite \
	tests/adapter-speed/torch_timer.py tests/mpi/conftest.py tests/mpi/packages \
	tests/mpi/programs/bindings.F90 tests/mpi/programs/cases.c tests/mpi/programs/cases.h \
	tests/mpi/programs/cuda_aware.c tests/mpi/programs/devices.c \
	tests/mpi/programs/differential.c tests/mpi/programs/expect.h tests/mpi/programs/faults.c \
	tests/mpi/programs/profiler.c tests/mpi/programs/scenarios.c \
	tests/mpi/programs/stranger.c tests/mpi/programs/stranger_user.c \
	tests/mpi/programs/with_mpi4py.py tests/mpi/suite tests/mpi/test_behaviour.py \
	tests/mpi/test_faults.py tests/mpi/test_gpu.py tests/mpi/test_loading.py \
	tests/mpi/test_results.py tests/torch/packages tests/torch/ranks.py tests/torch/suite \
	tests/torch/test_collectives.py tests/torch/test_faults.py tests/torch/test_gpu.py \
	tests/torch/test_launching.py tests/torch/test_training.py
EXTRA_DIST += tests/mpi-large
