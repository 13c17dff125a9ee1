"""Which slip leads to a wrong number. Each is made on purpose, and its result compared."""
