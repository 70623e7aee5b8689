import numpy as np
from numba import njit

from core.compiled.compress import WIDTH, take_nonzero


def test_takes_what_numpy_finds_under_every_pattern_of_zeros():
    @njit
    def take(source, places, values):
        count = 0
        for start in range(0, source.size, WIDTH):
            count = take_nonzero(source, start, places, values, count)
        return count

    given = np.unpackbits(np.arange(256, dtype=np.uint8)) * np.linspace(-3, 4, 256 * WIDTH)
    given += 0.0  # -0.0 would count as a number
    source, places, values = given.copy(), np.empty(given.size, np.uint32), np.empty(given.size)
    count = take(source, places, values)
    np.testing.assert_array_equal(places[:count], np.flatnonzero(given))
    np.testing.assert_array_equal(values[:count], given[given != 0])
    assert not source.any()
