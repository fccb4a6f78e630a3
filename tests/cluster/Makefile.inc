EXTRA_DIST += tests/lib/cluster.py
