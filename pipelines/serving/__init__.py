"""`snasa serve`: a model over HTTP."""
