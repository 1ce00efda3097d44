"""The neural kinds and the loop that trains every network. They need PyTorch."""
