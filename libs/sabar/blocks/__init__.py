"""The built-in blocks, one file for each type, and the base classes that they derive from.

A plug-in imports the base classes from `sabar.sdk`.
"""
