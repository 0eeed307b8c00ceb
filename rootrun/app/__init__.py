"""Whole commands, put together from the other packages: a drain, `doctor` and `report`."""
