"""Runs models: finds their files, compiles them to ONNX graphs, and schedules the work on the CPU's cores."""
