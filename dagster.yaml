# Read by `dg dev` and `dagster dev` when DAGSTER_HOME is not set. `snasa ui` writes its own.
telemetry:
  enabled: false
nux:
  enabled: false
