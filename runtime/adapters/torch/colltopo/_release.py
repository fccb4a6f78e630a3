"""The PyTorch at hand. The package does not depend on one, so that pip leaves the user's alone."""

import re

OLDEST = (2, 5)

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ImportError("colltopo needs PyTorch 2.5 or later; install it first") from None

RELEASE = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])

if RELEASE < OLDEST:
    raise ImportError(f"colltopo needs PyTorch 2.5 or later, but this is {torch.__version__}")
if not torch.distributed.is_available():
    raise ImportError("colltopo needs a PyTorch that was built with torch.distributed")
