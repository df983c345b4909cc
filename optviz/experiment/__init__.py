"""The frozen description of an experiment, and the files that hold it."""
