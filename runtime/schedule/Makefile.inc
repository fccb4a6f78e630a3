schedule_sources =
coll_topo_simulate_sources =
