EXTRA_DIST += pyproject.toml runtime/torch/build_hook.py runtime/torch/colltopo
