import sys

import lightning
import torch
from summing import sum_ranks


class Model(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        sum_ranks()
        return self.layer(batch).sum()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters())


nodes, devices = map(int, sys.argv[1:])
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", num_nodes=nodes, devices=devices, max_steps=1, barebones=True
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 1)))
