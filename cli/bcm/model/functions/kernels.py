from bcm.model.functions.record import Function

KERNELS: tuple[Function, ...] = ()
