EXTRA_DIST += pyproject.toml runtime/torch/build_hook.py \
	runtime/torch/colltopo/__init__.py runtime/torch/colltopo/_backend.py \
	runtime/torch/colltopo/_calls.py runtime/torch/colltopo/_group.py \
	runtime/torch/colltopo/_library.py runtime/torch/colltopo/_messages.py \
	runtime/torch/colltopo/_operations.py runtime/torch/colltopo/_rendezvous.py \
	runtime/torch/colltopo/_tensors.py runtime/torch/colltopo/_work.py \
	runtime/torch/colltopo/_older.py \
	runtime/torch/colltopo/py.typed examples/pytorch/megatron.sbatch \
	examples/pytorch/srun.sbatch examples/pytorch/torchrun.sbatch examples/pytorch/train.py
