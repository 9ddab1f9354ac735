"""What other profilers record of the host: PyTorch's operators, modules and stacks."""
