"""What the panels of a picture show."""
