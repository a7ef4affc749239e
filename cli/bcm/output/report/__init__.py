"""Reports: `sections` decides what they say, and `document` writes it as Markdown or HTML."""
