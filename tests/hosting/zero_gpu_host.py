"""Runs app.py under the real `spaces` package, with only the calls that reach a real card replaced."""

import runpy

import torch

if not torch.version.cuda:  # a CPU build lacks what `spaces` reads before it replaces CUDA
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool

import spaces.zero.torch

from app.hosting.config import host_config
from app.hosting.scheduler import Scheduler

# First as on a Space, where models load onto the package's imitation of a card, before any real one is attached.
on_card = Scheduler(host_config(models=["classroom", "classroom-anyorder"])).pool
described = on_card.request("classroom").result.result().describe()
print("On the card:", on_card.loaded(), described["device"], described["dtype"], described["mode"], flush=True)

# Then the page, on the CPU. A worker's first act is to start CUDA and move the weights there.
spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
runpy.run_path("app.py", run_name="__main__")
