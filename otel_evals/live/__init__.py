"""The live ways in: the OTLP receiver, the agent runner and in-process capture."""
