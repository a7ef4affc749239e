import itertools

from bcm.engines.threads import map_in_threads


def test_results_come_in_order_and_an_endless_stream_is_not_used_up():
    squares = map_in_threads(lambda number: number**2, itertools.count())
    assert list(itertools.islice(squares, 50)) == [number * number for number in range(50)]
