"""Runs app.py under the real `spaces` package, with only the calls that reach a real card replaced."""

import os
import runpy
import sys

import torch

if not torch.version.cuda:  # a CPU build lacks what `spaces` reads before it replaces CUDA
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool

import spaces.zero.torch

from app.hosting.config import host_config
from app.hosting.worker import Worker
from decoding.bench import experiment
from decoding.prompts import classroom

if sys.argv[1] == "--digest-after-packing":
    pool = Worker(host_config(models=[sys.argv[2]], dtype="bfloat16", engine="transformers")).pool
    spaces.zero.torch.pack()  # as launching does
    print(pool.request("model").result.result().digests())
    sys.exit()


def report_where_it_runs(module, name, work):
    function, server = getattr(module, name), os.getpid()

    def reported(*arguments):
        place = "server" if os.getpid() == server else "GPU worker"
        # `print` writes the line's end separately, and another process could get in between.
        os.write(sys.stdout.fileno(), f"CPU work: {work} in the {place}\n".encode())
        return function(*arguments)

    setattr(module, name, reported)


report_where_it_runs(classroom, "stated_result", "scoring")
report_where_it_runs(experiment, "made_with", "hashing")

# First as on a Space, where models load onto the package's imitation of a card, before any real one is attached.
on_card = Worker(host_config(models=["classroom", "classroom-anyorder"])).pool
described = on_card.request("classroom").result.result().describe()
print("On the card:", on_card.loaded(), described["device"], described["dtype"], described["mode"], flush=True)

# Then the page, on the CPU. A worker's first act is to start CUDA and move the weights there.
spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
runpy.run_path("app.py", run_name="__main__")
