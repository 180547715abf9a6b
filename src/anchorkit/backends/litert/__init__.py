"""LiteRT, once called TensorFlow Lite: its operators, their INT8 form, its file and its runtime."""
