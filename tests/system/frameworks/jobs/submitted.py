import sys

import submitit


def train() -> None:
    import torch.distributed as dist
    from summing import sum_ranks

    submitit.helpers.TorchDistributedEnvironment().export()
    dist.init_process_group("gloo")
    sum_ranks()


executor = submitit.SlurmExecutor(folder="logs")
flags = {flag.removeprefix("--"): True for flag in sys.argv[1:]}
executor.update_parameters(nodes=4, ntasks_per_node=1, additional_parameters=flags)
executor.submit(train)
