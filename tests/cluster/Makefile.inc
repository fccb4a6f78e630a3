EXTRA_DIST += \
	tests/cluster/as-other-user \
	tests/cluster/conftest.py \
	tests/cluster/packages \
	tests/cluster/steps.py \
	tests/cluster/suite \
	tests/cluster/test_bad_input.py \
	tests/cluster/test_endings.py \
	tests/cluster/test_enroot_hook.py \
	tests/cluster/test_example_cluster.py \
	tests/cluster/test_gpu_placement.py \
	tests/cluster/test_launch_forms.py \
	tests/cluster/test_policy.py \
	tests/cluster/test_root_daemons.py \
	tests/cluster/test_tasks.py \
	tests/cluster/test_time_limit.py \
	tests/cluster/where.c \
	tests/launch-overhead/measure.py \
	tests/launch-overhead/on-request \
	tests/launch-overhead/packages \
	tests/launch-overhead/suite \
	tests/lib/cluster.py
