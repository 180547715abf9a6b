"""`CFG WEIGHTS`: for each line that arrives, times the network alone in Debian's libdarknet."""

import ctypes
import json
import sys
import time

if __name__ == "__main__":
    darknet = ctypes.CDLL("/usr/lib/darknet/libdarknet.so")
    darknet.load_network.restype = ctypes.c_void_p
    network = ctypes.c_void_p(darknet.load_network(sys.argv[1].encode(), sys.argv[2].encode(), 0))
    darknet.set_batch_network(network, 1)
    image = (ctypes.c_float * (3 * darknet.network_width(network) * darknet.network_height(network)))()
    image[:] = [0.5] * len(image)
    for _ in sys.stdin:
        started = time.perf_counter()
        darknet.network_predict(network, image)
        print(json.dumps({"seconds": time.perf_counter() - started}), flush=True)
