"""Turn a file's bytes into indexed passages.

This runs in a process of its own for each file, so it imports little, and a format's library only
when the file needs it.
"""
