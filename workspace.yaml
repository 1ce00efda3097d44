load_from:
  - python_module:
      module_name: pipelines.standalone
      location_name: snasa
