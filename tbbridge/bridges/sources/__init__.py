"""Paths in, transformed runs out: request, search, jobs, pipeline, workers."""
