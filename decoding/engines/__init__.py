"""An engine runs a network on a device: in eager torch, as CUDA graphs, on CPU kernels or through transformers."""
