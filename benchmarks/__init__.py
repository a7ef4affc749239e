"""Speed and memory, as ratios within one run. Each module with a `checks` function is a topic."""
