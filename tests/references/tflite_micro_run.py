"""`MODEL.tflite INPUT.npy OUTPUT.npz HEADS`: run a file in TFLite Micro, and print its arena's use."""

import sys

import numpy as np
from tflite_micro.python.tflite_micro import runtime

model, given, out, heads = sys.argv[1:]
interpreter = runtime.Interpreter.from_file(model, arena_size=64 * 2**20)
interpreter.set_input(np.load(given), 0)
interpreter.invoke()
np.savez(out, *map(interpreter.get_output, range(int(heads))))
interpreter.print_allocations()
