"""The types that every later layer speaks."""
