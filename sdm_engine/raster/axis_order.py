"""Telling a NetCDF variable that is stored as (x, y), which GDAL takes for (y, x)."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

# The attributes by which the CF conventions mark the axis that runs east.
_EASTWARD = {
    "axis": {"x"},
    "units": {"degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee"},
    "standard_name": {"longitude", "projection_x_coordinate"},
    "long_name": {"longitude"},
}


def is_transposed(path: str, dataset: Any) -> bool:
    """Whether the rows that GDAL gives run along the x axis."""
    if dataset.driver != "netCDF":
        return False
    variable = dataset.tags(1).get("NETCDF_VARNAME", "")
    return any(_runs_down(path, variable, axis, dataset) for axis in _x_axes(dataset.tags()))


def _x_axes(tags: Mapping[str, str]) -> set[str]:
    parts = ((*key.rpartition("#")[::2], value.lower()) for key, value in tags.items())
    return {name for name, attribute, value in parts if value in _EASTWARD.get(attribute, ())}


def _runs_down(path: str, variable: str, axis: str, dataset: Any) -> bool:
    """Whether `axis` is the variable's last dimension but one. rasterio cannot list dimensions."""
    import rasterio

    # A header that these readers cannot follow leaves GDAL's own reading in place.
    with suppress(OSError, KeyError, TypeError, ValueError, rasterio.errors.RasterioError):
        with open(path, "rb") as file:
            classic = file.read(3) == b"CDF"
        if classic:
            from scipy.io import netcdf_file

            with netcdf_file(path) as header:
                return bool(header.variables[variable].dimensions[-2:-1] == (axis,))
        with rasterio.open(f'HDF5:"{path}"://{axis}') as coordinates:
            shape, number = coordinates.shape, coordinates.tags(1).get("_Netcdf4Dimid")
        if dataset.width != dataset.height:
            return bool(shape == (1, dataset.height))
        with rasterio.open(f'HDF5:"{path}"://{variable}') as array:
            tags = array.tags(1) | array.tags()
        order = tags.get("_Netcdf4Coordinates") or tags[f"{variable}__Netcdf4Coordinates"]
        return bool(order.split()[-2:-1] == [number])
    return False
