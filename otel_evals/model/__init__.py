"""Defines the types that all later layers share."""
