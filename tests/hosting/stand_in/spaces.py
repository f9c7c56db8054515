"""Stands in for ZeroGPU's `spaces`: a call runs in a forked worker, and its arguments and yields are pickled."""

import multiprocessing
import os
import pickle
from pathlib import Path

import gradio as gr

LEDGER = Path(os.environ["STAND_IN_LEDGER"])
"""One line a call, with the seconds that it asked for. Two calls use up the quota."""


def GPU(duration):
    def decorate(task):
        def work(pickled, pipe):
            try:
                for value in task(*pickle.loads(pickled)):
                    assert b"torch" not in pickle.dumps(value)
                    pipe.send(("value", value))
                pipe.send(("end", None))
            except Exception as error:
                pipe.send(("error", type(error).__name__))

        def call(*arguments):
            if len(LEDGER.read_text().split()) == 2:
                raise gr.Error("You have exceeded your free GPU quota.", title="ZeroGPU quota exceeded")
            LEDGER.write_text(f"{LEDGER.read_text()}{duration(*arguments)}\n")
            assert b"torch" not in pickle.dumps(arguments)
            receiver, sender = multiprocessing.Pipe(duplex=False)
            worker = multiprocessing.get_context("fork").Process(target=work, args=(pickle.dumps(arguments), sender))
            worker.start()
            try:
                while (message := receiver.recv())[0] == "value":
                    yield message[1]
                if message[0] == "error":
                    raise gr.Error(message[1], title="ZeroGPU worker error")
            finally:
                worker.kill()
                worker.join()

        return call

    return decorate
