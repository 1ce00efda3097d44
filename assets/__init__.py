"""Dagster assets and checks, one module per stage, each a thin call into snasa_core."""
