"""Plain records to a netCDF file and back. Nothing here knows the classes that the records describe."""
