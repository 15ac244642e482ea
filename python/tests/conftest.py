import numpy as np
import pytest


@pytest.fixture
def noise():
    def make(*shape):
        return np.random.default_rng(1).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    return make


@pytest.fixture
def write_dada(tmp_path):
    def write(name, samples, **keys):
        text = "HDR_SIZE 4096\n" + "".join(f"{key} {value}\n" for key, value in keys.items())
        (tmp_path / name).write_bytes(text.encode().ljust(4096, b"\0") + samples.tobytes())
        return tmp_path / name

    return write
