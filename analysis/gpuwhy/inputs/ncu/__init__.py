"""Parsing the reports and exports of Nsight Compute, for the two readers that take them."""
