"""Where runs go, the one way that they are written, and the account of it."""
