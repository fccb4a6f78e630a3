# shellcheck shell=bash
# shellcheck source=tests/support/conda.sh
. "$CT_SOURCE/tests/support/conda.sh"

# Prints the path of an environment with the frameworks. conda-forge's PyTorch is far smaller.
frameworks_env() {
    local env
    if [[ ! $(conda_tool) ]]; then
        python_env frameworks-pypi torch accelerate lightning submitit deepspeed
        return
    fi
    env=$(conda_env frameworks pytorch-cpu=2.14 accelerate lightning submitit pip) || return
    [[ -x $env/bin/deepspeed ]] || quietly "$env/bin/pip" install deepspeed || return
    echo "$env"
}
