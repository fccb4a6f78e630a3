EXTRA_DIST += pyproject.toml runtime/adapters/torch/build_hook.py runtime/adapters/torch/colltopo
