# The development environment: real QGIS, the engine's libraries and the checks.
name: sdm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - sqlite>=3.46 # older builds overwrite libsqlite, and QGIS does not start
  - numpy
  - scipy
  - pandas
  - scikit-learn
  - statsmodels
  - pygam>=0.12
  - numba
  - rasterio
  - shapely
  - pyproj
  - matplotlib-base
  - jinja2
  - threadpoolctl
  - beautifulsoup4
  - openpyxl
  - defusedxml
  - filelock
  - platformdirs
  - requests
  - distributed
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - zip
  - setuptools>=77
  - pip
  - pip:
      - pb_tool
