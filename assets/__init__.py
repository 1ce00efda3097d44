"""The stages as Dagster assets. Each module of views is named after its stages' folder."""
