"""Loading and validating case files, and binding runs to cases."""
