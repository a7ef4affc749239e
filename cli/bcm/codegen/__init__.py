"""From a bound model to a Stan program: rewrites of the graph, then lowering, then templates."""
