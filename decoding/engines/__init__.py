"""Ways to run a network on a device: eager torch, CUDA graphs and compiled CPU kernels."""
