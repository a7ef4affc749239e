"""NUTS: the form, starts and metric that it is given, the checks of its chains, and what is tried next."""
