"""From files and names to fits: reading, saving, reusing and refitting."""
