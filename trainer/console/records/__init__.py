"""What stations said, on disk: storing it, and reading it back."""
