"""One file per kind of model, all behind one protocol."""
