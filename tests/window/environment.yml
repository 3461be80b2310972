# QGIS as a user has it: none of the packages that the plugin installs, and the older numpy.
name: sdm-bare
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - sqlite>=3.46
  - numpy=1.26
  - pip
