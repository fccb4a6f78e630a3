cuda_sources =
