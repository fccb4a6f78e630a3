verbs_sources =
