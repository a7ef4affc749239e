"""One function for each use case. The command line and Python both call these, and nothing else that works.

A task checks what it is asked before it opens any model, since opening may mean fitting.
"""
