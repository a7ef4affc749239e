"""How well fits predict what they have not seen."""
