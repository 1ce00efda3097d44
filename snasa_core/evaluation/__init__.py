"""What scores mean: the gate's rule, a diagnosis of errors, and shares over time."""
