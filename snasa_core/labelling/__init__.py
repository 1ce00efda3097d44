"""Better labels: which are doubtful, which texts to label next, and the sheets that bring them."""
