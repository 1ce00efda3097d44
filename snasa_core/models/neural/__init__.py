"""The networks, and the loop that trains them. Only this needs PyTorch."""
