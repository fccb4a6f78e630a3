# shellcheck shell=bash
# Installs PyTorch and the colltopo package. Needs suite.sh.

# shellcheck source=tests/support/conda.sh
. "$CT_SOURCE/tests/support/conda.sh"

TORCH_CURRENT=2.16
TORCH_PREVIOUS=2.15
export TORCH_EARLIER=${CT_TORCH_EARLIER:-2.5 2.9}
TORCH_ENV=$CT_CACHE/torch-$TORCH_CURRENT-cpu
TORCH_PREVIOUS_PATH=$CT_CACHE/torch-$TORCH_PREVIOUS-cpu
COLLTOPO_PATH=$CT_BUILD/python

# uv unpacks PyTorch several times faster than pip.
run_uv() { "$(python_env uv uv)/bin/uv" --quiet --no-cache "$@"; }

# PyPI has only the CUDA build, whose libraries for computing on GPUs are four fifths of the download.
GPU_PACKAGES=(triton cuda-bindings nvidia-{cublas,cufft,cufile,cusolver,cusparse,cuda-nvrtc,nvjitlink}
    nvidia-{cudnn,cusparselt,nccl,nvshmem}-cu13)

# stand_in_for_gpu_libraries FOLDER: gives PyTorch's libraries there what they need in order to load:
# first the names of the libraries, and then their functions. No test calls those, and each aborts.
stand_in_for_gpu_libraries() {
    local compile=(cc -shared -fPIC -x c - -o "$1/absent.so") symbols
    "${compile[@]}" </dev/null
    readelf -d "$1"/lib*.so | sed -En 's/.*NEEDED.*\[(lib(cu|nv|nccl).*)\]/\1/p' |
        grep -Ev '^lib(cuda|cudart|cupti)\.' | xargs -I{} ln -sf absent.so "$1/{}"
    symbols=$(ldd -r "$1/libtorch_python.so" 2>&1 | sed -n 's/^undefined symbol: \(\w*\).*/\1/p')
    grep -Ev '^_?Py' <<<"$symbols" | sort -u | sed 's/.*/void &(void) { __builtin_abort(); }/' |
        "${compile[@]}"
}

# Importing once leaves the byte code that the tests need.
finish_torch() {
    PYTHONDONTWRITEBYTECODE='' PYTHONPATH=$1 \
        "$TORCH_ENV/bin/python" -c 'import pytest, torch._dynamo, torch.distributed.fsdp'
    touch "$1/complete"
}

install_current_torch() {
    [[ -e $TORCH_ENV/complete ]] && return
    echo "Installing PyTorch $TORCH_CURRENT from PyPI into $TORCH_ENV" >&2
    /usr/bin/python3 -m venv --clear "$TORCH_ENV"
    run_uv pip install --python "$TORCH_ENV/bin/python" --excludes <(printf '%s\n' "${GPU_PACKAGES[@]}") \
        "torch==$TORCH_CURRENT.*" numpy pytest mypy hatchling
    stand_in_for_gpu_libraries "$TORCH_ENV"/lib/python*/site-packages/torch/lib
    finish_torch "$TORCH_ENV"
}

# It goes ahead of the current release on PYTHONPATH, and borrows its dependencies.
install_previous_torch() {
    [[ -e $TORCH_PREVIOUS_PATH/complete ]] && return
    echo "Installing PyTorch $TORCH_PREVIOUS from PyPI into $TORCH_PREVIOUS_PATH" >&2
    run_uv pip install --python "$TORCH_ENV/bin/python" --no-deps --target "$TORCH_PREVIOUS_PATH" \
        "torch==$TORCH_PREVIOUS.*"
    ln -sfn "$TORCH_ENV"/lib/python*/site-packages/nvidia "$TORCH_PREVIOUS_PATH/nvidia"
    stand_in_for_gpu_libraries "$TORCH_PREVIOUS_PATH/torch/lib"
    finish_torch "$TORCH_PREVIOUS_PATH"
}

# earlier_torch RELEASE: prints the path of an environment with conda-forge's small CPU build.
earlier_torch() {
    local lean=()
    [[ $1 != 2.[5-9] ]] || lean=(python=3.11 'libblas=*=*openblas') # later ones may lack this build
    conda_env "torch-$1" "pytorch-cpu=$1" "${lean[@]}" numpy pytest
}

install_colltopo() {
    rm -rf "$COLLTOPO_PATH"
    quietly "$TORCH_ENV/bin/pip" install --target "$COLLTOPO_PATH" "$CT_SOURCE"
}
