"""What is done with whole fits: loading, extending and comparing them, and making many at once."""
