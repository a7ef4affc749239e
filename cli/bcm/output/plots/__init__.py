"""Pictures. `kinds.plot` draws any of them; `style` and `layout` are what they share."""
