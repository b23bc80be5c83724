"""One file per block type; `base` holds what a plug-in imports."""
