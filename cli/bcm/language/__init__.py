"""From the text of a spec to a syntax tree, every node of which knows where it came from."""
