from bcm.model.functions.record import Function

BASES: tuple[Function, ...] = ()
