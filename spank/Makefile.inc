coll_topo_step_sources =
