load_from:
  - python_module:
      module_name: linkdesc_assets.definitions
      location_name: linkdesc
