"""Files made from results: figures and traces."""
