"""How much of an outcome a model explains, and which parts of it do."""
