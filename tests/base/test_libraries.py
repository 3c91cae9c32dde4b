"""What some releases of our dependencies get wrong in silence. See `make check-versions`."""

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from adnn_torch.base.devices import using_threads


def test_numpys_blas_is_found_and_held_to_one_thread():
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]["name"]
    with threadpool_limits(2, "blas"), using_threads(2):
        found = [library for library in threadpool_info() if library["user_api"] == "blas"]
    # A BLAS that threads by OpenMP, as conda's may, has one setting in common with torch.
    separate = [library for library in found if library.get("threading_layer") != "openmp"]
    assert all(library["num_threads"] == 1 for library in separate)
    if blas == "scipy-openblas":  # a wheel's own copy; torch may have brought another BLAS
        assert any("numpy" in library["filepath"] for library in found)
