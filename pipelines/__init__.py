"""Dagster definitions and the `snasa` command."""
