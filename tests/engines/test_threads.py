import itertools

from threadpoolctl import threadpool_info, threadpool_limits

from bcm.engines.threads import map_in_threads, one_blas_thread


def test_results_come_in_order_and_an_endless_stream_is_not_used_up():
    squares = map_in_threads(lambda number: number**2, itertools.count())
    assert list(itertools.islice(squares, 50)) == [number * number for number in range(50)]


def test_linear_algebra_has_one_thread_for_a_while(monkeypatch):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"):
        before = threads()
        with one_blas_thread():
            assert threads() == {1}
        assert threads() == before
