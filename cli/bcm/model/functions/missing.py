from bcm.model.functions.record import Function

MISSING: tuple[Function, ...] = ()
