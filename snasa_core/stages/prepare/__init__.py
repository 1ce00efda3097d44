"""What is worked out from the training rows before a model is fitted."""
