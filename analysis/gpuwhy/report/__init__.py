"""Renders a diagnosis as a terminal verdict, an HTML page, CSV, or a Perfetto trace."""
