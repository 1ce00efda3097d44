"""The tables of the two papers: their figures, and the experiments that rebuild them."""
