"""The steps of the lineage: each reads manifests and writes tables to the lake."""
