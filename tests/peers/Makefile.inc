EXTRA_DIST += tests/peers/suite tests/peers/packages tests/peers/on-request \
	tests/peers/benchmark.py tests/peers/contestants.py tests/peers/scoreboard.py \
	tests/peers/memory.py tests/peers/fabric.py tests/peers/costs.py tests/peers/chart.py \
	tests/peers/timing.c tests/peers/library.h tests/peers/yield.c
