"""Reads what Nsight Systems exports and prints."""
