"""Any thread may use the device, at any time."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dlt.compiler import compile_graph
from dlt.engine.device import shared_floats
from tests.gpu import chapters

import theano


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_each_kind_of_call_can_be_the_first_in_a_thread():
    (model, _), (x, _) = chapters.run("logreg"), chapters.arrays(5, 3)
    double = theano.function([], 2 * model.b)
    b = model.b.get_value()
    np.testing.assert_array_equal(in_a_new_thread(lambda: model.predict(x)), model.predict(x))
    np.testing.assert_array_equal(in_a_new_thread(double), 2 * b)
    np.testing.assert_array_equal(in_a_new_thread(model.b.get_value), b)
    np.testing.assert_array_equal(in_a_new_thread(lambda: shared_floats(b)).get_value(), b)
    in_a_new_thread(lambda: model.b.set_value(b + 1))
    np.testing.assert_array_equal(model.b.get_value(), b + 1)


def test_threads_that_record_call_and_copy_at_once():
    def record():
        x = shared_floats(np.zeros(4))
        for _ in range(30):
            compile_graph([], [], [(x, x[::-1] + 1)]).repeat(40)
        return x.get_value().tolist() == [1200] * 4

    def call():
        return all(count()[0] == i for i in range(300))

    def copy():
        x = shared_floats(np.zeros((2, 2)))
        for _ in range(300):
            x.set_value(x.get_value() + 1)
            x.set_value(x.get_value(return_internal_type=True).T)
        return (x.get_value() == 300).all()

    counter = shared_floats([0])
    count = theano.function([], counter + 0, updates=[(counter, counter + 1)])
    assert record()  # compiles
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda work: work(), [record, record, call, copy]))
    finally:
        sys.setswitchinterval(interval)
