"""What a shell command does, what test output says, what a diff changes."""
