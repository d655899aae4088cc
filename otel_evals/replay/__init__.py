"""From files to results, in one process, several, or a cluster."""
