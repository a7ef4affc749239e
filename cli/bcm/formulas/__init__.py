"""From a formula, or a call pasted from R, and a table to the text of an ordinary spec."""
