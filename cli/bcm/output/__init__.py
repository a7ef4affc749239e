"""Results as people and programs read them. The user's text stays text in each format."""
