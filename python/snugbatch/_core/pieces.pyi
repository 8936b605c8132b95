import numpy as np
from numpy.typing import NDArray

def cut_long(lengths: NDArray[np.float64], max_length: float, /) -> NDArray[np.float64]: ...
