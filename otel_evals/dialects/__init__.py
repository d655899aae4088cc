"""Says what a span means, with one module for each convention."""
