"""The formats of a corpus. Each module's `read` gives the rows that a `Request` wants."""
