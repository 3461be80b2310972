"""The release number, which `metadata.txt` repeats for QGIS."""

VERSION = "0.3.0"
